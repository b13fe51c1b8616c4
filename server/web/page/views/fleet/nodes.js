// Each node, and why any is not reporting. Those in trouble come first.

import { get } from "../../api.js";
import { badge } from "../../components/badge.js";
import { command, notes } from "../../components/layout.js";
import { empty } from "../../components/states.js";
import { table } from "../../components/table.js";
import { h } from "../../lib/dom.js";
import { UNKNOWN, count, sentence } from "../../lib/format.js";
import { link } from "../../lib/link.js";
import { nodePath } from "../../lib/paths.js";
import { panel } from "./panel.js";

const MOST_ADVICE = 8;

/** @type {Record<NonNullable<Lh.Node["health"]>, {rank: number, text: string, tone: import("../../components/badge.js").Tone}>} */
const HEALTH = {
    turned_away: { rank: 0, text: "Turned away", tone: "danger" },
    expired: { rank: 1, text: "Expired", tone: "danger" },
    away: { rank: 2, text: "Away", tone: "danger" },
    never_seen: { rank: 3, text: "Never seen", tone: "warning" },
    impaired: { rank: 4, text: "Impaired", tone: "warning" },
    revoked: { rank: 5, text: "Revoked", tone: "neutral" },
    reporting: { rank: 6, text: "Reporting", tone: "good" },
    imported: { rank: 7, text: "Imported", tone: "neutral" },
};

/** @param {Lh.Node} node */
const healthOf = (node) => HEALTH[node.health ?? (node.connected ? "reporting" : "away")];

/** @param {Lh.Node} node */
function stateCell(node) {
    const { text, tone } = healthOf(node);
    const reasons = node.problems.map(({ what }) => sentence(what)).join(" ");
    return h("span", { class: "row reason" }, badge(text, tone), reasons);
}

/**
 * Nodes in the same trouble share their advice, which is given once.
 * @param {Lh.Node[]} nodes
 */
function adviceFor(nodes) {
    const all = nodes.flatMap((node) =>
        node.problems.map(({ advice }) => `${healthOf(node).text}: ${advice}`),
    );
    return notes([...new Set(all)].slice(0, MOST_ADVICE));
}

/** @type {import("../../components/table.js").Column<Lh.Node>[]} */
const columns = [
    { title: "Node", cell: ({ node }) => link(nodePath(node), node), sort: ({ node }) => node },
    { title: "State", cell: stateCell, sort: (node) => healthOf(node).rank },
    {
        title: "Labels",
        cell: ({ labels }) => h("span", { class: "muted" }, labels.join(" ") || UNKNOWN),
        wide: true,
    },
    {
        title: "Agent",
        cell: (node) => node.agent_version ?? UNKNOWN,
        sort: (node) => node.agent_version,
        wide: true,
    },
    {
        title: "Sampled",
        cell: (node) => count(node.imported ? null : node.processes_probed),
        sort: (node) => node.processes_probed,
        numeric: true,
    },
];

/** @param {import("../../router.js").View} view */
export function nodesPanel(view) {
    return panel(view, {
        title: "Nodes",
        key: "nodes",
        async load() {
            const { nodes } = await get("nodes", {}, view.signal);
            return { rows: nodes.sort((a, b) => healthOf(a).rank - healthOf(b).rank) };
        },
        wordsOf: (node) => [node.node, healthOf(node).text, ...node.labels],
        draw: (rows) => [
            table({ caption: "Nodes", rows, columns, pageSize: 10, keep: { view, key: "nodes" } }),
            adviceFor(rows),
        ],
        drawEmpty: () =>
            empty("No node has joined", [
                command("leakhound token"),
                " prints the command that joins one.",
            ]),
    });
}
