// What the views of a service, a node and a process share: a heading, a scope and tabs.

import { copyLinkButton } from "../../components/copy_link.js";
import { button } from "../../components/fields.js";
import { pageHeader } from "../../components/layout.js";
import { rangePicker } from "../../components/range.js";
import { h } from "../../lib/dom.js";
import { withQuery } from "../../lib/paths.js";
import { scopeOfQuery } from "../../lib/scope.js";
import { huntButton } from "../hunts/start.js";

/** @typedef {import("../../lib/dom.js").Child} Child */
/** @typedef {import("../../lib/scope.js").Scope} Scope */
/** @typedef {import("../../router.js").View} View */

/**
 * @typedef {object} Tab
 * @property {string} name in the address; "" for the first
 * @property {string} title
 * @property {() => Child} draw
 */

const FILTERS = /** @type {const} */ (["service", "node", "pid", "version", "label"]);

/**
 * @param {View} view
 * @param {Scope} own what its path names
 * @returns {Scope}
 */
export function scopeOfView({ query }, own) {
    return { ...scopeOfQuery(query), ...own };
}

/**
 * @param {View} view
 * @param {Scope} own
 */
function filterChips(view, own) {
    return FILTERS.filter((key) => view.query.get(key) && !own[key]).map((key) => {
        const text = `${key} ${view.query.getAll(key).join(", ")}`;
        const chip = button(`Only ${text} ×`, () => view.go({ [key]: null }));
        chip.setAttribute("aria-label", `Remove the filter ${text}`);
        chip.classList.add("chip");
        return chip;
    });
}

/**
 * @param {View} view
 * @param {Scope} own
 * @param {Omit<Parameters<typeof pageHeader>[0], "actions"> & {isLive?: boolean}} heading
 *     `isLive` if there is something that a hunt could sample
 * @param {Tab[]} tabs
 */
export function subjectFrame(view, own, heading, tabs) {
    const scope = scopeOfView(view, own);
    const current = tabs.find(({ name }) => name === view.query.get("tab")) ?? tabs[0];
    const kept = { ...scope, ...Object.fromEntries(Object.keys(own).map((key) => [key, null])) };
    const links = tabs.map((tab) =>
        h(
            "a",
            {
                href: withQuery(location.pathname, { tab: tab.name, ...kept }),
                "aria-current": tab === current && "page",
            },
            tab.title,
        ),
    );
    const actions = [
        filterChips(view, own),
        rangePicker(view),
        copyLinkButton(),
        heading.isLive && huntButton(view, scope),
    ];
    return h(
        "div",
        { class: "stacked" },
        pageHeader({ ...heading, actions }),
        h("nav", { class: "tabs", "aria-label": "Parts of this view" }, links),
        current.draw(),
    );
}
