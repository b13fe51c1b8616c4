// One finding in a list.

import { h } from "../lib/dom.js";
import { blamedName, isOver, kindWords, nodeGrowth, timeToLimit } from "../lib/finding_words.js";
import { count, size } from "../lib/format.js";
import { link } from "../lib/link.js";
import { framePlace } from "../lib/names.js";
import { findingPath } from "../lib/paths.js";
import { badge } from "./badge.js";

/** @typedef {import("./badge.js").Tone} Tone */

/** @type {Record<Lh.Finding["verdict"], [string, Tone]>} */
const VERDICTS = {
    leak: ["Leak", "danger"],
    suspect: ["Suspect", "warning"],
    level: ["Level", "neutral"],
};

/** @type {Record<NonNullable<Lh.Finding["state"]>, [string, Tone]>} */
const STATES = {
    open: ["Open", "neutral"],
    reopened: ["Reopened", "warning"],
    acknowledged: ["Acknowledged", "info"],
    muted: ["Muted", "neutral"],
    fixed: ["Fixed", "good"],
    lapsed: ["Lapsed", "neutral"],
};

/** @param {Lh.Finding} finding */
export const verdictBadge = ({ verdict }) => badge(...VERDICTS[verdict]);

/** @param {{state: Lh.Finding["state"]}} finding */
export const stateBadge = ({ state }) => state && badge(...STATES[state]);

/**
 * @param {string} value
 * @param {string} caption
 * @param {boolean} [isUrgent]
 */
function figure(value, caption, isUrgent) {
    return h(
        "p",
        { class: isUrgent ? "urgent" : null },
        h("b", null, value),
        " ",
        h("span", null, caption),
    );
}

/**
 * @param {Lh.Finding} finding
 * @param {{href?: string | null, soonFatal?: boolean}} [options] a null `href` makes no link
 */
export function findingCard(finding, { href = findingPath(finding.id), soonFatal } = {}) {
    const { nodes_growing, nodes_total, since_version, state } = finding;
    const frame = finding.frames[finding.blame];
    const grows = finding.verdict !== "level";
    const limit = isOver(finding) ? null : timeToLimit(finding);
    const details = [
        finding.service,
        frame && framePlace(frame),
        grows && nodes_total > 1 && `on ${count(nodes_growing)} of ${count(nodes_total)} nodes`,
        since_version && `since ${since_version}`,
        finding.fixed_version && `fixed in ${finding.fixed_version}`,
    ];
    return h(
        "article",
        { class: "finding-card" },
        h(
            "div",
            null,
            h(
                "div",
                { class: "row" },
                verdictBadge(finding),
                h(
                    "h3",
                    { class: "mono" },
                    href ? link(href, blamedName(finding)) : blamedName(finding),
                ),
                soonFatal && badge("Soon fatal", "danger"),
                state !== "open" && stateBadge(finding),
            ),
            h("p", { class: "muted" }, details.filter(Boolean).join(" · ")),
        ),
        h(
            "div",
            { class: "figures" },
            grows ? figure(nodeGrowth(finding), nodes_total > 1 ? "a node" : "growth") : h("p"),
            figure(size(finding.live_bytes), kindWords(finding).live),
            limit ? figure(limit, "to the limit", soonFatal) : h("p"),
        ),
    );
}
