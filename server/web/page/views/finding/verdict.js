// The head of a finding: what it is in one sentence, and its figures.

import { badge } from "../../components/badge.js";
import { stateBadge, verdictBadge } from "../../components/finding_card.js";
import { facts, pageHeader } from "../../components/layout.js";
import { h } from "../../lib/dom.js";
import {
    amount,
    blamedName,
    growth,
    isOver,
    kindWords,
    nodeGrowth,
    perNode,
    timeToLimit,
} from "../../lib/finding_words.js";
import { count, minute, plural, share, size } from "../../lib/format.js";
import { link } from "../../lib/link.js";
import { framePlace } from "../../lib/names.js";
import { findingPath } from "../../lib/paths.js";

const NAMES_SHOWN = 3;

/**
 * A finding has no rate once the processes that had it have ended, even before it counts as fixed.
 * @param {Lh.Finding} finding
 */
const isPast = (finding) => isOver(finding) || !finding.fleet_bytes_per_hour;

/** @param {string[]} names */
function someOf(names) {
    const total = names.length;
    const shown = names.slice(0, NAMES_SHOWN);
    return (
        shown.join(", ") + (total > shown.length ? ` and ${count(total - shown.length)} more` : "")
    );
}

/** @param {Lh.Finding} finding */
function clearNodes({ nodes_clear, nodes_without }) {
    return nodes_clear > 2
        ? `${count(nodes_clear)} are clear of it`
        : `not on ${nodes_without.join(", ")}`;
}

/** @param {Lh.Finding} finding */
function title(finding) {
    const who = finding.service ?? "The program";
    const where = h("span", { class: "mono" }, blamedName(finding));
    if (finding.verdict === "level")
        return [`${who} holds ${size(finding.live_bytes)} in `, where, ", and is level"];
    const isSure = finding.verdict === "leak" || isOver(finding);
    const [present, past] = isSure ? ["leaks", "leaked"] : ["may leak", "may have leaked"];
    const verb = isPast(finding) ? past : present;
    if (!finding.fleet_bytes_per_hour) return [`${who} ${verb} in `, where];
    const rate = nodeGrowth(finding).replace("+", "") + (finding.nodes_total > 1 ? " a node" : "");
    return [`${who} ${verb} ${rate} in `, where];
}

/** @param {Lh.Finding} finding */
function summary(finding) {
    if (finding.verdict === "level") return "It is large, but it is not growing.";
    const { nodes_growing, nodes_total, since_version, share_freed, limit_node } = finding;
    const { unit, freed } = kindWords(finding);
    const nodes =
        nodes_growing === nodes_total
            ? `all ${count(nodes_total)}`
            : `${count(nodes_growing)} of ${count(nodes_total)}`;
    const reach = nodes_total > 1 ? ` on ${nodes} nodes` : "";
    const since = since_version
        ? ` since version ${since_version}`
        : finding.since
          ? ` since ${minute(finding.since)}`
          : "";
    const kept = share_freed
        ? `${share(1 - share_freed)} of its ${unit}s are still live`
        : `none of its ${unit}s was ${freed}`;
    const limit = !isOver(finding) && timeToLimit(finding);
    const first = nodes_total > 1 &&
        limit_node && [", first on ", h("span", { class: "name" }, limit_node)];
    return [
        `It ${isPast(finding) ? "grew" : "has grown"}${reach}${since}${share_freed === null ? "" : `, and ${kept}`}.`,
        limit && [" At this rate memory runs out in ", h("b", null, limit), first, "."],
    ];
}

/**
 * @param {Lh.Finding} finding
 * @param {boolean} [isSoonFatal]
 */
function figures(finding, isSoonFatal) {
    const { fleet_bytes_per_hour_low: low, fleet_bytes_per_hour_high: high, block_bytes } = finding;
    const { nodes_growing, nodes_total, nodes_without, versions_with, versions_without } = finding;
    const grows = finding.verdict !== "level";
    const hasRate = grows && finding.fleet_bytes_per_hour !== 0;
    const isFleet = nodes_total > 1;
    const { unit, live } = kindWords(finding);
    const limit = !isOver(finding) && timeToLimit(finding);
    const bound = (/** @type {number} */ bytes) => amount(finding, perNode(finding, bytes));
    const show = isPast(finding) ? "showed" : "show";
    return facts([
        hasRate && [
            isFleet ? "Rate on a node" : "Rate",
            nodeGrowth(finding),
            low !== null &&
                high !== null &&
                `${bound(low).replace(" threads", "")} to ${bound(high)}/h (95%)`,
        ],
        hasRate &&
            isFleet && [
                "Rate in all",
                growth(finding, finding.fleet_bytes_per_hour),
                finding.share_of_growth !== null &&
                    `${share(finding.share_of_growth)} of service growth`,
            ],
        [
            live === "live" ? "Live" : "Mapped",
            size(finding.live_bytes),
            block_bytes !== null && `${size(block_bytes)} per ${unit}`,
        ],
        isFleet && [
            "Nodes",
            grows ? `${count(nodes_growing)} of ${count(nodes_total)}` : count(nodes_total),
            nodes_without.length ? clearNodes(finding) : grows && `${show} the growth`,
        ],
        versions_with.length > 0 && [
            "Versions",
            versions_with.length > 2
                ? plural(versions_with.length, "version")
                : versions_with.join(", "),
            versions_without.length > 0 && `not in ${someOf(versions_without)}`,
        ],
        !!limit && [
            "Memory limit",
            h("span", { class: isSoonFatal ? "urgent" : null }, `in ${limit}`),
            finding.limit_node && `on ${finding.limit_node}`,
        ],
    ]);
}

/**
 * @param {Lh.Finding} finding
 * @param {{crumbs?: {text: string, href: string}[], actions?: Node, tracked?: Lh.TrackedFinding | null}} [around]
 *     `tracked` is null if a server does not follow it
 */
export function verdict(finding, { crumbs, actions, tracked } = {}) {
    const frame = finding.frames[finding.blame];
    const isSoonFatal = tracked?.soon_fatal && !isOver(finding);
    const subtitle = h(
        "span",
        { class: "row" },
        !isOver(finding) && verdictBadge(finding),
        isSoonFatal && badge("Soon fatal", "danger"),
        stateBadge(finding) ??
            (tracked === null && finding.verdict === "leak" && badge("Not yet opened")),
        h(
            "span",
            { class: "mono" },
            [frame && framePlace(frame), finding.id].filter(Boolean).join(" · "),
        ),
    );
    const merged = tracked?.merged_into;
    return [
        pageHeader({ title: title(finding), crumbs, subtitle, actions }),
        h("p", { class: "lead" }, summary(finding)),
        finding.state_note && h("p", { class: "callout", role: "status" }, finding.state_note),
        merged &&
            h(
                "p",
                { class: "callout" },
                "It is now counted under ",
                link(findingPath(merged), merged),
                ".",
            ),
        figures(finding, isSoonFatal),
    ];
}
