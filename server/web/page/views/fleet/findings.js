// The findings that the server follows, the most urgent first; or a verdict as of now.

import { get } from "../../api.js";
import { button, choice } from "../../components/fields.js";
import { scopedCard } from "../../components/finding_list.js";
import { empty } from "../../components/states.js";
import { h } from "../../lib/dom.js";
import { blamedName } from "../../lib/finding_words.js";
import { count } from "../../lib/format.js";
import { panel } from "./panel.js";

/** @typedef {{finding: Lh.Finding, soon_fatal?: boolean}} Row */

const FIRST_SHOWN = 6;
const MORE_SHOWN = 25;
const LISTS = [
    ["", "Needing attention"],
    ["muted", "Muted"],
    ["fixed", "Fixed"],
    ["lapsed", "Lapsed"],
    ["now", "Judged now, with suspects"],
];

/**
 * @param {import("../../router.js").View} view
 * @param {Row[]} rows
 */
function cards(view, rows) {
    const list = h("div");
    const more = button("Show more", () => {
        const first = list.childElementCount;
        extendTo(first + MORE_SHOWN);
        view.setQuery({ findings_shown: String(list.childElementCount) });
        list.children[first]?.querySelector("a")?.focus();
    });
    const position = h("span", { class: "muted" });
    const footer = h("div", { class: "pager row" }, position, more);
    /** @param {number} end */
    function extendTo(end) {
        for (const { finding, soon_fatal } of rows.slice(list.childElementCount, end))
            list.append(scopedCard(finding, {}, soon_fatal));
        position.textContent = `${count(list.childElementCount)} of ${count(rows.length)}`;
        footer.hidden = end >= rows.length;
    }
    extendTo(Math.max(Number(view.query.get("findings_shown")) || 0, FIRST_SHOWN));
    return [list, footer];
}

/**
 * @param {import("../../router.js").View} view
 * @param {() => Lh.FindingsListReply} open the latest list of those that need attention
 */
export function findingsPanel(view, open) {
    const [list] = LISTS.find(([name]) => name === view.query.get("list")) ?? [""];
    /** @type {Lh.LeaksReply | undefined} judging reads every history, so it is not repeated */
    let judged;
    const load = async () => {
        if (list === "now") return (judged ??= await get("leaks", { limit: 0 }, view.signal));
        return list ? get("findings/list", { state: list, limit: 0 }, view.signal) : open();
    };
    const drawEmpty = () => {
        if (list) return empty(list === "now" ? "No leak found" : `No finding is ${list}`);
        return empty(
            "No finding is open",
            "The server judges each service by itself, and opens a finding once a leak has persisted.",
            h("a", { href: "/?list=now" }, "Judge the fleet now, to see suspects too"),
        );
    };
    return panel(view, {
        title: "Findings",
        key: "findings",
        hint: "The most urgent first",
        actions: choice("Show", "list", LISTS, list, (name) =>
            view.go({ list: name, findings_shown: null }),
        ),
        async load() {
            const { findings, notes } = await load();
            /** @type {Row[]} */
            const rows = findings.map((entry) => ("finding" in entry ? entry : { finding: entry }));
            return { rows, notes };
        },
        wordsOf: ({ finding }) => [
            finding.id,
            finding.service,
            finding.state,
            finding.verdict,
            blamedName(finding),
        ],
        draw: (rows) => cards(view, rows),
        drawEmpty,
    });
}
