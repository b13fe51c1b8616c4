// A finding's memory over time, a line for each node.

import { badge } from "../../components/badge.js";
import { card } from "../../components/layout.js";
import { table } from "../../components/table.js";
import { legendEntry, timeChart } from "../../components/time_chart.js";
import { amount, growth, isType, kindWords } from "../../lib/finding_words.js";
import { UNKNOWN, count, plural, size } from "../../lib/format.js";
import { link } from "../../lib/link.js";
import { nodePath } from "../../lib/paths.js";

/** @typedef {import("../../components/time_chart.js").Line} Line */

/** More lines than this cannot be told apart by colour, and are drawn as a crowd about their mean. */
const MOST_NAMED_LINES = 6;
const MOST_RELEASES = 8;

/** Unlike that of the crowd, whose lines darken where they overlap. */
const MEAN_COLOR = 1;

/** @type {Record<Lh.NodeGrowth["presence"], {text: string, tone: import("../../components/badge.js").Tone, color: Line["color"]}>} */
const PRESENCE = {
    growing: { text: "Growing", tone: "danger", color: 0 },
    undecided: { text: "Too little to tell", tone: "neutral", color: "muted" },
    clear: { text: "Not growing", tone: "good", color: 2 },
};

/** @param {Lh.NodeGrowth} node */
const nameOf = ({ node }) => node ?? "(unnamed)";

/**
 * A step at which nothing is known breaks the line.
 * @param {Lh.Timeline} timeline
 * @param {Lh.GrowthPoint[]} points
 * @param {number} unitBytes
 * @returns {Line["points"]}
 */
function withGaps({ since, until, steps }, points, unitBytes) {
    const stepMs = (Date.parse(until) - Date.parse(since)) / Math.max(steps - 1, 1);
    return points.flatMap(({ time, live_bytes }, i) => {
        const ms = Date.parse(time);
        const skips = i + 1 < points.length && Date.parse(points[i + 1].time) - ms > 1.5 * stepMs;
        const point = [ms, live_bytes / unitBytes];
        return skips ? [point, [Math.round(ms + stepMs), null]] : [point];
    });
}

/**
 * @param {Lh.ShowReply} reply
 * @param {number} unitBytes
 * @returns {Line[]}
 */
function linesOf({ finding, timeline }, unitBytes) {
    const { nodes, means } = timeline;
    const isLevel = finding.verdict === "level";
    const colorOf = (/** @type {Lh.NodeGrowth["presence"]} */ presence) =>
        isLevel ? 0 : PRESENCE[presence].color;
    const lineOf = (/** @type {Lh.NodeGrowth} */ node) => ({
        name: nameOf(node),
        points: withGaps(timeline, node.points, unitBytes),
    });
    if (nodes.length <= MOST_NAMED_LINES && !timeline.truncated)
        return nodes
            .map(lineOf)
            .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    return [
        ...nodes.map((node) => ({ ...lineOf(node), faint: true, color: colorOf(node.presence) })),
        ...means.map(({ presence, nodes, points }) => ({
            name: `Mean of ${plural(nodes, isLevel ? "node" : `${presence} node`)}`,
            points: withGaps(timeline, points, unitBytes),
            color: isLevel || presence === "growing" ? MEAN_COLOR : colorOf(presence),
            dashed: !isLevel && presence !== "growing",
        })),
    ];
}

/**
 * @param {Lh.ShowReply} reply
 * @param {AbortSignal} [signal]
 * @param {Node} [picker] of the time range
 */
export function growthCard(reply, signal, picker) {
    const { finding, timeline } = reply;
    // Threads are drawn by their number, so that the axis has round ones.
    const threadBytes = finding.kind === "thread" && finding.block_bytes;
    const series = linesOf(reply, threadBytes || 1);
    const restarts = timeline.nodes.flatMap((node) => node.restarts.map(({ time }) => ({ time })));
    const releases = timeline.versions
        .flatMap(({ version, released }) =>
            version && released && Date.parse(released) > Date.parse(timeline.since)
                ? [{ time: released, label: version }]
                : [],
        )
        .slice(-MOST_RELEASES);
    const title = threadBytes
        ? "Threads by node"
        : `${kindWords(finding).live === "live" ? "Live" : "Mapped"} bytes by node`;
    const chart = {
        label: `${title}, also given in the table of nodes`,
        series,
        format: threadBytes ? count : size,
        marks: [...restarts, ...releases],
        height: 280,
        legend: [
            series.some(({ faint }) => faint) &&
                legendEntry(
                    timeline.truncated ? `${count(timeline.nodes.length)} of the nodes` : "A node",
                    "--series-0",
                    "thin",
                ),
            releases.length > 0 && legendEntry("Release", "--muted", "release"),
            restarts.length > 0 && legendEntry("Restart", "--muted", "restart"),
        ],
    };
    const hint =
        timeline.basis === "births"
            ? "Snapshots are sparse here, so a line adds up what is still live by when it was born"
            : isType(finding)
              ? "Only the objects of this type"
              : "Only what this finding’s stacks allocated";
    return card({ title, hint, actions: picker }, timeChart(chart, signal));
}

/**
 * @param {Lh.ShowReply} reply
 * @param {import("../../router.js").View} [view]
 */
export function nodesCard({ finding, timeline }, view) {
    /** @type {import("../../components/table.js").Column<Lh.NodeGrowth>[]} */
    const columns = [
        {
            title: "Node",
            cell: (row) => (row.node ? link(nodePath(row.node), row.node) : nameOf(row)),
            sort: nameOf,
        },
        {
            title: "Version",
            cell: (row) => row.restarts.at(-1)?.version ?? row.first_version ?? UNKNOWN,
            wide: true,
        },
        {
            title: "Restarts",
            cell: (row) => count(row.restarts.length),
            sort: (row) => row.restarts.length,
            numeric: true,
            wide: true,
        },
        {
            title: "Now",
            cell: (row) => (row.live_bytes === null ? "ended" : amount(finding, row.live_bytes)),
            sort: (row) => row.live_bytes,
            numeric: true,
        },
    ];
    if (finding.verdict !== "level") {
        columns.splice(1, 0, {
            title: "Verdict",
            cell: ({ presence, live_bytes }) =>
                presence === "growing" && !live_bytes
                    ? badge("Grew", "neutral")
                    : badge(PRESENCE[presence].text, PRESENCE[presence].tone),
            sort: (row) => row.presence,
        });
        columns.push({
            title: "Rate",
            cell: (row) =>
                row.bytes_per_hour === null ? UNKNOWN : growth(finding, row.bytes_per_hour),
            sort: (row) => row.bytes_per_hour,
            numeric: true,
        });
    }
    const total = timeline.means.reduce((sum, { nodes }) => sum + nodes, 0);
    const hint =
        timeline.truncated &&
        `${count(timeline.nodes.length)} of ${count(total)}, spread evenly over them all`;
    const keep = view && { view, key: "nodes" };
    return card(
        { title: "Nodes", hint, flush: true },
        table({ caption: "Nodes", rows: timeline.nodes, columns, pageSize: 8, keep }),
    );
}
