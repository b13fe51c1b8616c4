// One service, on all of its nodes.

import { get } from "../api.js";
import { facts } from "../components/layout.js";
import { empty } from "../components/states.js";
import { ago, count, plural, size } from "../lib/format.js";
import { link } from "../lib/link.js";
import { comparedCounters } from "./subject/counters.js";
import { flameCards } from "./subject/flame.js";
import { scopeOfView, subjectFrame } from "./subject/frame.js";
import { overview } from "./subject/overview.js";
import { processLists } from "./subject/processes.js";

/** @param {Lh.ServiceSummary} summary */
function figures({ processes, nodes, processes_ended, private_bytes, live_bytes, versions }) {
    const running = versions.filter((version) => version.processes).map(({ version }) => version);
    const each = (/** @type {number | null} */ bytes) =>
        bytes !== null && processes > 1 && `${size(bytes / processes)} a process`;
    const ended = processes_ended ? `; ${count(processes_ended)} ended` : "";
    return facts([
        ["Processes", count(processes), `on ${plural(nodes, "node")}${ended}`],
        ["Private memory", size(private_bytes), each(private_bytes)],
        [
            "Live heap",
            size(live_bytes),
            live_bytes === null && processes ? "not sampled" : each(live_bytes),
        ],
        running.length > 0 && [
            "Version",
            running.at(-1),
            running.length > 1 && `beside ${running.slice(0, -1).join(", ")}`,
        ],
    ]);
}

/** @param {import("../router.js").View} view */
export async function render(view) {
    const own = { service: view.params.name };
    const scope = scopeOfView(view, own);
    view.setTitle(own.service);
    const reply = await get("services", scope, view.signal);
    const heading = { title: own.service, crumbs: [{ text: "Fleet", href: "/" }] };
    const summary = reply.services[0];
    if (!summary) {
        const back = link("/", "See the fleet's services");
        const draw = () => empty("No process of this service is known here", ...reply.notes, back);
        return subjectFrame(view, own, heading, [{ name: "", title: "Overview", draw }]);
    }
    const versions = summary.versions.map(({ version }) => version);
    const seen = summary.last_snapshot
        ? `last snapshot ${ago(summary.last_snapshot)}`
        : "not sampled";
    const subtitle = `${summary.imported ? "Imported service" : "Service"} · ${seen}`;
    const heap = summary.trend_of === "live_bytes" ? summary.trend : [];
    return subjectFrame(view, own, { ...heading, subtitle, isLive: !summary.imported }, [
        { name: "", title: "Overview", draw: () => overview(view, scope, figures(summary), heap) },
        { name: "flame", title: "Flame graph", draw: () => flameCards(view, scope, versions) },
        { name: "counters", title: "Counters", draw: () => comparedCounters(scope, view.signal) },
        { name: "processes", title: "Processes", draw: () => processLists(view, scope) },
    ]);
}
