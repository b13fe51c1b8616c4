// One process, running or ended.

import { ApiError, get } from "../api.js";
import { facts } from "../components/layout.js";
import { size, time } from "../lib/format.js";
import { link } from "../lib/link.js";
import { nodePath, servicePath } from "../lib/paths.js";
import { ownCounters } from "./subject/counters.js";
import { flameCards } from "./subject/flame.js";
import { scopeOfView, subjectFrame } from "./subject/frame.js";
import { overview } from "./subject/overview.js";
import { ageOf, coverageBadge, endOf, latestFirst } from "./subject/processes.js";

/** @param {Lh.Process} process */
function figures(process) {
    const { peak_bytes: peak } = process;
    const hasEnded = process.state === "exited";
    return facts([
        hasEnded && ["Ended by", endOf(process), time(process.ended)],
        [hasEnded ? "Ran for" : "Running for", ageOf(process), `from ${time(process.started)}`],
        [
            "Private memory",
            size(process.private_bytes),
            peak !== null && `peak resident ${size(peak)}`,
        ],
        [
            "Live heap",
            size(process.live_bytes),
            process.mode === "off" ? "not sampled" : process.mode,
        ],
        ["Coverage", coverageBadge(process), process.reason],
    ]);
}

/** @param {import("../router.js").View} view */
export async function render(view) {
    const { name: node, pid } = view.params;
    const own = { node, pid };
    const scope = scopeOfView(view, own);
    view.setTitle(`pid ${pid} on ${node}`);
    const reply = await get("ps", { ...own, until: scope.until, all: true }, view.signal);
    // A pid stands for the latest program to have it.
    const [process] = reply.processes.sort(latestFirst);
    if (!process) throw new ApiError(404, "not_found", `no pid ${pid} is known on '${node}'`);
    const heading = {
        isLive: process.state === "running" && !process.imported,
        title: `${process.service}, pid ${process.pid}`,
        crumbs: [
            { text: "Fleet", href: "/" },
            { text: node, href: nodePath(node) },
        ],
        subtitle: [
            process.state === "exited" ? "Ended process of " : "Process of ",
            link(servicePath(process.service), process.service),
            process.version && ` · version ${process.version}`,
            process.command && process.command !== process.service && ` · ${process.command}`,
        ],
    };
    return subjectFrame(view, own, heading, [
        { name: "", title: "Overview", draw: () => overview(view, scope, figures(process)) },
        { name: "flame", title: "Flame graph", draw: () => flameCards(view, scope) },
        { name: "counters", title: "Counters", draw: () => ownCounters(scope, view.signal) },
    ]);
}
