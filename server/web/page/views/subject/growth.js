// What `triage` says of a scope: which kind of growth it has.

import { get } from "../../api.js";
import { badge } from "../../components/badge.js";
import { bars } from "../../components/bars.js";
import { card, command, notes } from "../../components/layout.js";
import { sparkline } from "../../components/sparkline.js";
import { empty, later } from "../../components/states.js";
import { h } from "../../lib/dom.js";
import { SECOND_MS, ago, count, duration, plural, size, time } from "../../lib/format.js";
import { link } from "../../lib/link.js";
import { nodePath, processPath } from "../../lib/paths.js";
import { counterTitle } from "./counter_titles.js";

/** @typedef {Lh.ProcessTriage | Lh.NodeTriage} Entry */

const MOST_ENTRIES = 12;
const LEAST_PART = 1 / 200;

/** @type {Record<Lh.ProcessTriage["cause"], string>} */
const CAUSES = {
    none: "Spike",
    unknown: "Unknown",
    heap: "Heap",
    mmap: "Mappings",
    threads: "Threads",
    files: "Files",
    fragmentation: "Fragmentation",
    retention: "Retention",
    managed: "Managed heap",
    kernel: "Kernel",
    unexplained: "Unexplained",
};

/**
 * @param {boolean} inBytes
 * @param {number} value
 */
const amount = (inBytes, value) => (inBytes ? size(value) : count(value));

/** @param {Lh.Rise} rise */
function riseLine({ counter, in_bytes, latest, per_hour, outline, slowing }) {
    const hourly = per_hour ?? 0;
    const [pace, unit] = hourly < 10 ? [24 * hourly, "day"] : [hourly, "h"];
    return h(
        "p",
        { class: "row" },
        sparkline(outline, `${counterTitle(counter)} over the time range`),
        h(
            "span",
            null,
            `${counterTitle(counter)}: ${amount(in_bytes, latest)}, `,
            h("b", null, `+${amount(in_bytes, pace)}/${unit}`),
            slowing && ", slowing",
        ),
    );
}

/** @param {Lh.Spike} spike */
function spikeLine({ counter, in_bytes, height, time: when, came_back }) {
    const jump = `${counterTitle(counter)} jumped by ${amount(in_bytes, height)} at ${time(when)}`;
    return h("p", null, `${jump}, and ${came_back ? "came back" : "is still up"}.`);
}

/** @param {Lh.Forecast} forecast */
function limitLine({ resource, seconds_to_limit: seconds, limit, set_by }) {
    const when = seconds > 0 ? `in ${duration(seconds * SECOND_MS)}` : "now";
    const figure = amount(resource === "memory" || resource === "address_space", limit);
    return h(
        "p",
        null,
        "First limit: ",
        h("b", null, `${resource.replace("_", " ")} ${when}`),
        ` (${figure}, set by ${set_by})`,
    );
}

/** @param {Lh.ProcessTriage} process */
function split({ bytes_by_cause: parts, growth_bytes: whole }) {
    const entries = Object.entries(parts)
        .filter(([, bytes]) => bytes > whole * LEAST_PART)
        .sort(([, a], [, b]) => b - a)
        .map(([cause, bytes]) => ({
            label: CAUSES[/** @type {keyof typeof parts} */ (cause)],
            value: bytes,
            text: size(bytes),
        }));
    return whole > 0 && [h("p", { class: "muted" }, `Grew ${size(whole)}:`), bars(entries, whole)];
}

/** @param {Entry} entry */
function who(entry) {
    const node = entry.node ?? "";
    if (!("pid" in entry)) return ["Node ", link(nodePath(node), node)];
    const name = `pid ${entry.pid} on ${node}`;
    return [
        entry.service && `${entry.service}, `,
        entry.pid ? link(processPath(node, entry.pid), name) : node,
        entry.ended && " (ended)",
        entry.folded > 0 && ` and ${count(entry.folded)} more like it`,
    ];
}

/** @param {Entry} entry */
function growthEntry(entry) {
    const isProcess = "pid" in entry;
    const tone = entry.cause === "none" ? "warning" : "danger";
    return h(
        "article",
        { class: "growth" },
        h("h3", null, badge(CAUSES[entry.cause], tone), " ", who(entry)),
        entry.rises.map(riseLine),
        isProcess && split(entry),
        entry.spikes.map(spikeLine),
        entry.first_limit && limitLine(entry.first_limit),
        notes([...entry.evidence, ...(isProcess ? entry.caveats : [])]),
        entry.next && h("p", { class: "muted" }, "Next: ", command(entry.next)),
    );
}

/** @param {Lh.TriageReply} reply */
function totalsInWords({ process_totals: { growing, level, unknown }, ask_again }) {
    const again = ask_again && Date.parse(ask_again) > Date.now() ? `; ask ${ago(ask_again)}` : "";
    const sentences = [
        growing && `Growing: ${plural(growing, "process")}.`,
        level && `Level: ${plural(level, "process")}.`,
        unknown && `Too early to tell for ${plural(unknown, "process")}${again}.`,
    ];
    return sentences.filter(Boolean).join(" ");
}

/**
 * @param {Lh.TriageReply} reply
 * @param {boolean} withNodes
 */
function growth(reply, withNodes) {
    /** @type {Entry[]} */
    const entries = [...reply.processes, ...(withNodes ? reply.nodes : [])];
    const notable = entries.filter(
        ({ cause, spikes }) => cause !== "unknown" && (cause !== "none" || spikes.length),
    );
    const { level, unknown } = reply.process_totals;
    const title = level ? "Nothing is growing" : unknown ? "Too early to tell" : "Nothing to judge";
    const totals = totalsInWords(reply);
    return h(
        "div",
        { class: "stacked" },
        notable.map(growthEntry),
        notable.length ? h("p", { class: "muted" }, totals) : empty(title, totals),
        notes(reply.notes),
    );
}

/**
 * @param {import("../../lib/scope.js").Scope} scope
 * @param {AbortSignal} signal
 */
export function growthCard(scope, signal) {
    const entries = later(signal, async () => {
        const reply = await get("triage", { ...scope, limit: MOST_ENTRIES, fold: true }, signal);
        return growth(reply, !scope.service && !scope.pid);
    });
    return card({ title: "Growth by cause", hint: "What is still rising at the end" }, entries);
}
