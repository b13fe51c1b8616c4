// One node, with all of its services.

import { ApiError, get } from "../api.js";
import { facts, problemList } from "../components/layout.js";
import { UNKNOWN, ago, count, plural, size } from "../lib/format.js";
import { ownCounters } from "./subject/counters.js";
import { flameCards } from "./subject/flame.js";
import { scopeOfView, subjectFrame } from "./subject/frame.js";
import { overview } from "./subject/overview.js";
import { processLists } from "./subject/processes.js";

/** @param {Lh.Node} node */
function figures(node) {
    const { backlog_bytes: backlog, dropped_snapshots: dropped } = node;
    return facts([
        ["Last heard", ago(node.last_seen), node.connected ? "connected" : "not connected"],
        ["Processes with the probe", count(node.processes_probed)],
        [
            "Waiting to be sent",
            size(backlog),
            dropped > 0 && `${plural(dropped, "snapshot")} dropped`,
        ],
        ["Agent", node.agent_version ?? UNKNOWN, node.imported && "known only from files"],
    ]);
}

/** @param {import("../router.js").View} view */
export async function render(view) {
    const own = { node: view.params.name };
    const scope = scopeOfView(view, own);
    view.setTitle(own.node);
    const [node] = (await get("nodes", own, view.signal)).nodes;
    if (!node) throw new ApiError(404, "not_found", `there is no node '${own.node}'`);
    const heading = {
        title: node.node,
        crumbs: [{ text: "Fleet", href: "/" }],
        subtitle: ["Node", ...node.labels].join(" · "),
        isLive: node.connected,
    };
    const first = () => [problemList(node.problems), ...overview(view, scope, figures(node))];
    return subjectFrame(view, own, heading, [
        { name: "", title: "Overview", draw: first },
        { name: "flame", title: "Flame graph", draw: () => flameCards(view, scope) },
        { name: "counters", title: "Counters", draw: () => ownCounters(scope, view.signal) },
        { name: "processes", title: "Processes", draw: () => processLists(view, scope) },
    ]);
}
