// A report's findings, and the evidence for the one that the address names after its "#".

import { findingCard } from "../components/finding_card.js";
import { card, notes } from "../components/layout.js";
import { flameGraph } from "../flame/graph.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { evidence } from "../views/finding/evidence.js";
import { verdict } from "../views/finding/verdict.js";

/** @typedef {{show: Lh.ShowReply, flame: Lh.FlameReply | null}} Case */

const NOTES_SHOWN = 5;

/** @param {Case} one */
const addressOf = ({ show }) => `#${show.finding.id}`;

/**
 * @param {Case} one
 * @param {AbortSignal} signal
 */
function caseInFull({ show, flame }, signal) {
    const head = h("div", { class: "stacked" }, verdict(show.finding));
    const title = head.querySelector("h1"); // the report has its own
    title?.replaceWith(h("h2", { class: "case-title", tabindex: -1 }, [...title.childNodes]));
    const hint = "Every stack of this finding, callers above";
    const isBranching = flame && flame.stacks > 1 && flame.parent.length > 0;
    return [
        head,
        evidence(show, signal),
        isBranching && card({ title: "Paths to it", hint }, flameGraph(flame, {}, signal)),
    ];
}

/**
 * @param {Lh.LeaksReply} leaks
 * @param {Case[]} cases
 */
function listCard({ findings, truncated, findings_total }, cases) {
    const cards = findings.map((finding) => {
        const one = cases.find(({ show }) => show.finding.id === finding.id);
        return findingCard(finding, { href: one ? addressOf(one) : null });
    });
    const hint = [
        truncated
            ? `The first ${count(findings.length)} of ${count(findings_total)}.`
            : `${count(findings.length)} in all.`,
        cases.length < findings.length
            ? "Those that are links have their evidence here."
            : "Choose one to see its evidence.",
    ];
    return card(
        { title: "Findings", hint: hint.join(" "), flush: true },
        h("div", { class: "finding-scroller" }, cards),
    );
}

/** A fleet may have some for each service. @param {string[]} sentences */
function remarks(sentences) {
    if (sentences.length <= NOTES_SHOWN) return notes(sentences);
    const summary = h("summary", null, `${count(sentences.length)} notes on what was judged`);
    return h("details", null, summary, notes(sentences));
}

/**
 * @param {Lh.LeaksReply | null} leaks
 * @param {import("./main.js").Replies["cases"]} embedded
 */
export function findings(leaks, embedded) {
    const cases = embedded.flatMap(({ show, flame }) => (show ? [{ show, flame }] : []));
    // What is only large is no news, so its evidence waits to be asked for.
    const usual = cases.find(({ show }) => !leaks || show.finding.verdict !== "level");
    const isListed = leaks && leaks.findings.length > (usual ? 1 : 0);
    const list = isListed ? listCard(leaks, cases) : null;
    const place = h("section", { class: "stacked case", "aria-label": "Evidence" });
    let shown = new AbortController();
    const draw = () => {
        const chosen = cases.find((one) => addressOf(one) === location.hash) ?? usual;
        shown.abort();
        shown = new AbortController();
        fill(place, chosen && caseInFull(chosen, shown.signal));
        for (const link of list?.querySelectorAll("a") ?? [])
            link.setAttribute("aria-current", String(!!chosen && link.hash === addressOf(chosen)));
    };
    const approach = () => {
        place.querySelector("h2")?.focus({ preventScroll: true });
        place.scrollIntoView();
    };
    addEventListener("hashchange", () => {
        draw();
        if (location.hash) approach();
    });
    list?.addEventListener("click", ({ target }) => {
        if (target instanceof HTMLAnchorElement && target.hash === location.hash) approach();
    });
    draw();
    return [list, remarks(leaks?.notes ?? []), place];
}
