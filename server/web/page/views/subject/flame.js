// The flame graph of a scope, with what it weighs, its downloads and its stacks as text.

import { get } from "../../api.js";
import { choice } from "../../components/fields.js";
import { card, notes } from "../../components/layout.js";
import { diffTable, topTable } from "../../components/stack_tables.js";
import { empty, later } from "../../components/states.js";
import { flameGraph } from "../../flame/graph.js";
import { h } from "../../lib/dom.js";
import { plural, size, time } from "../../lib/format.js";
import { link } from "../../lib/link.js";
import { KIND_TITLES } from "../../lib/option_words.js";
import { withQuery } from "../../lib/paths.js";

/** @typedef {import("../../lib/scope.js").Scope} Scope */
/** @typedef {import("../../router.js").View} View */

/**
 * What is weighed, as parameters that `flame` and `export` share.
 * @typedef {Scope & {kind: string | null, diff?: boolean, from_version?: string, to_version?: string}} Weighed
 */

const MOST_STACKS = 10;

/** As many as the server gives. */
const MOST_BOXES = 100_000;

/** The server refuses a request whose head is much longer. */
const LONGEST_QUERY = 12_000;

const KINDS = Object.entries(KIND_TITLES);
const DOWNLOADS = [
    ["pprof", "pprof"],
    ["folded", "Folded"],
    ["svg", "SVG"],
    ["html", "HTML report"],
];

/**
 * @param {View} view
 * @param {Scope} scope
 * @param {string[]} versions oldest first
 * @returns {Weighed}
 */
function weighedOf({ query }, scope, versions) {
    const plain = { ...scope, kind: query.get("kind") };
    if (query.get("compare") === "times") return { ...plain, diff: true };
    if (query.get("compare") !== "versions") return plain;
    const from_version = query.get("from") ?? versions.at(-2);
    return {
        ...plain,
        version: null,
        from_version,
        to_version: query.get("to") ?? versions.at(-1),
    };
}

/**
 * @param {View} view
 * @param {Weighed} weighed
 * @param {string[]} versions
 */
function controls(view, { diff, from_version: from, to_version: to }, versions) {
    const modes = [
        ["", "What is live"],
        ["times", "Change over the time range"],
        ...(versions.length > 1 || from ? [["versions", "Change between versions"]] : []),
    ];
    // The versions go into the address, so that a link means the same after the next release.
    const compare = (/** @type {string} */ mode) => {
        const [older, newer] = mode === "versions" ? versions.slice(-2) : [];
        view.go({ compare: mode, from: older, to: newer });
    };
    const known = [...new Set([...versions, from ?? [], to ?? []].flat())].map((v) => [v, v]);
    return [
        choice("Show", "compare", modes, from ? "versions" : diff ? "times" : "", compare),
        from && choice("From", "from", known, from, (value) => view.go({ from: value })),
        to && choice("To", "to", known, to, (value) => view.go({ to: value })),
    ];
}

/**
 * @param {Lh.FlameReply} reply
 * @param {Weighed} weighed
 */
function caption({ subject, before_time, after_time, sample_bytes }, { diff, from_version }) {
    const when = diff ? `${time(before_time)} to ${time(after_time)}` : `as of ${time(after_time)}`;
    const rate = sample_bytes === 1 ? "exact" : `a sample every ${size(sample_bytes)}`;
    const what = from_version ? [`Change in ${subject}`] : [subject, after_time && when];
    const parts = [...what, sample_bytes && rate];
    return parts.filter(Boolean).join(" · ");
}

/** @param {Weighed} weighed */
function downloads(weighed) {
    const links = DOWNLOADS.map(([format, text]) =>
        h("a", { href: withQuery("/api/v1/export", { ...weighed, format }), download: true }, text),
    );
    return h("p", { class: "row downloads" }, h("span", { class: "muted" }, "Download"), links);
}

/**
 * @param {View} view
 * @param {Weighed} weighed
 * @param {HTMLElement} kinds is set to the kind that the server chose, if the address names none
 */
async function graph(view, weighed, kinds) {
    const { query, signal } = view;
    const reply = await get("flame", weighed, signal);
    for (const select of kinds.querySelectorAll("select")) select.value = reply.kind;
    if (!reply.bytes[0]) {
        const isDiff = weighed.diff || weighed.from_version;
        const processes = withQuery(location.pathname, { tab: "processes" });
        const advice = !weighed.pid && [
            "See which ",
            link(processes, "processes"),
            " are sampled. One that has ended keeps its last snapshot.",
        ];
        return empty(isDiff ? "No change to show" : "Nothing to show", ...reply.notes, advice);
    }
    const state = () => ({ zoom: query.get("zoom") ?? "", search: query.get("search") ?? "" });
    const drawing = flameGraph(
        reply,
        {
            ...state(),
            // Back undoes a zoom, but not each letter of a search.
            onchange: (next) => (next.zoom === state().zoom ? view.setQuery : view.remember)(next),
            onready: (restore) => view.follow(["zoom", "search"], () => restore(state())),
            refine: async (path, isThorough) =>
                withQuery("", { path }).length > LONGEST_QUERY
                    ? null
                    : get(
                          "flame",
                          { ...weighed, path, most_boxes: isThorough ? MOST_BOXES : null },
                          signal,
                      ),
        },
        signal,
    );
    const foot = h(
        "div",
        { class: "row flame-foot" },
        h("p", { class: "muted" }, caption(reply, weighed)),
        downloads(weighed),
    );
    return h("div", { class: "stacked" }, drawing, foot, notes(reply.notes));
}

/**
 * @param {Weighed} weighed
 * @param {AbortSignal} signal
 */
function stacksCard({ diff, ...chosen }, signal) {
    const isDiff = diff || chosen.from_version;
    const list = later(signal, async () => {
        const query = { ...chosen, limit: MOST_STACKS };
        const reply = await (isDiff ? get("diff", query, signal) : get("top", query, signal));
        if (!reply.stacks.length) return empty("No stacks");
        const cut = `These are ${reply.stacks.length} of ${plural(reply.stacks_total, "stack")}.`;
        return [
            "delta_bytes" in reply ? diffTable(reply) : topTable(reply),
            reply.truncated && notes([cut]),
        ];
    });
    return card({ title: isDiff ? "Largest changes" : "Largest stacks", flush: true }, list);
}

/**
 * @param {View} view
 * @param {Scope} scope
 * @param {string[]} [versions] that can be compared, oldest first
 */
export function flameCards(view, scope, versions = []) {
    const weighed = weighedOf(view, scope, versions);
    const kinds = choice("Kind", "kind", KINDS, weighed.kind, (kind) =>
        view.go({ kind, zoom: null }),
    );
    return [
        card(
            {
                title: "Flame graph",
                actions: h(
                    "div",
                    { class: "row flame-choices" },
                    kinds,
                    controls(view, weighed, versions),
                ),
            },
            later(view.signal, () => graph(view, weighed, kinds)),
        ),
        stacksCard(weighed, view.signal),
    ];
}
