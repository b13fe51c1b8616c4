// The parts that every view is laid out with.

import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { inPageWords } from "../lib/option_words.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/**
 * @param {{title: Child, crumbs?: {text: string, href: string}[], subtitle?: Child,
 *     actions?: Child}} parts
 */
export function pageHeader({ title, crumbs, subtitle, actions }) {
    const trail = crumbs?.map(({ text, href }) => h("a", { href }, text));
    return h(
        "header",
        { class: "page-header" },
        trail && h("nav", { class: "crumbs", "aria-label": "Breadcrumbs" }, trail),
        h("div", { class: "page-title" }, h("h1", null, title), subtitle && h("p", null, subtitle)),
        actions && h("div", { class: "row" }, actions),
    );
}

/**
 * @param {{title: string, hint?: Child, actions?: Child, flush?: boolean}} head
 *     `flush` lets a table or a list reach the edges
 * @param {...Child} children
 */
export function card({ title, hint, actions, flush }, ...children) {
    return h(
        "section",
        { class: flush ? "card flush" : "card", "aria-label": title },
        h(
            "header",
            null,
            h("div", null, h("h2", null, title), hint && h("p", { class: "muted" }, hint)),
            actions && h("div", { class: "row" }, actions),
        ),
        h("div", { class: "card-body" }, ...children),
    );
}

/**
 * A row of headline figures.
 * @param {([label: string, value: Child, detail?: Child] | false | null)[]} entries
 */
export function facts(entries) {
    return h(
        "dl",
        { class: "facts" },
        entries.map(
            (entry) =>
                entry &&
                h(
                    "div",
                    null,
                    h("dt", null, entry[0]),
                    h("dd", { class: "figure" }, entry[1]),
                    entry[2] && h("dd", { class: "muted" }, entry[2]),
                ),
        ),
    );
}

/**
 * Sets off the quoted commands in a sentence of the server's, and the flags that have no words.
 * @param {string} text
 */
export function withCommands(text) {
    const parts = text
        .split(/('leakhound [^']+')/)
        .map((part, i) => (i % 2 ? part : inPageWords(part)))
        .join("")
        .split(/('leakhound [^']+'|(?<= )--[a-z][a-z-]*)/);
    return parts.map((part, i) => (i % 2 ? command(part.replaceAll("'", "")) : part));
}

/** @param {string[]} sentences */
export function notes(sentences) {
    const items = sentences.map((text) => h("li", null, withCommands(text)));
    return items.length ? h("ul", { class: "notes" }, items) : null;
}

/** @param {Lh.Problem[]} problems */
export function problemList(problems) {
    const items = problems.map(({ what, advice }) =>
        h("li", null, h("b", null, sentence(what)), " ", withCommands(advice)),
    );
    return (
        items.length > 0 && h("ul", { class: "callout problems", "aria-label": "Problems" }, items)
    );
}

/**
 * Something to type in a terminal.
 * @param {string} text
 */
export function command(text) {
    return h("code", { class: "command" }, text);
}
