// The fleet at a glance: what leaks, what runs, and which nodes are silent.

import { get } from "../api.js";
import { command, facts, pageHeader, problemList } from "../components/layout.js";
import { isInUse, refreshMs } from "../components/live.js";
import { empty } from "../components/states.js";
import { fill, h } from "../lib/dom.js";
import { blamedName, timeToLimit } from "../lib/finding_words.js";
import { ago, count, plural, size } from "../lib/format.js";
import { findingsPanel } from "./fleet/findings.js";
import { nodesPanel } from "./fleet/nodes.js";
import { servicesPanel } from "./fleet/services.js";

/** @param {AbortSignal} signal */
function loadOverview(signal) {
    return Promise.all([get("status", {}, signal), get("findings/list", { limit: 0 }, signal)]);
}

/**
 * @param {Lh.StatusReply} status
 * @param {Lh.TrackedFinding[]} tracked
 */
function headline(status, tracked) {
    if (!status.last_snapshot) return "No process has been sampled yet.";
    const [first] = tracked;
    if (!first) return "No leak needs attention.";
    const { finding } = first;
    const lead =
        tracked.length > 1
            ? `${count(tracked.length)} leaks need attention. The most urgent is`
            : "One leak needs attention:";
    return `${lead} ${blamedName(finding)}${finding.service ? ` in ${finding.service}` : ""}.`;
}

/**
 * @param {Lh.StatusReply} status
 * @param {Lh.TrackedFinding[]} tracked
 */
function figures(status, tracked) {
    const [nearest] = tracked
        .filter(({ finding }) => timeToLimit(finding))
        .sort((a, b) => Number(a.finding.seconds_to_limit) - Number(b.finding.seconds_to_limit));
    const fatal = tracked.filter(({ soon_fatal }) => soon_fatal).length;
    const acknowledged = tracked.filter(({ finding }) => finding.state === "acknowledged").length;
    const away = status.nodes_total - status.nodes_connected;
    return facts([
        [
            "Open findings",
            count(tracked.length),
            `${count(fatal)} soon fatal, ${count(acknowledged)} acknowledged`,
        ],
        [
            "Nearest memory limit",
            nearest
                ? h(
                      "span",
                      { class: nearest.soon_fatal ? "urgent" : null },
                      `in ${timeToLimit(nearest.finding)}`,
                  )
                : "None in sight",
            nearest &&
                [nearest.finding.service, nearest.finding.limit_node].filter(Boolean).join(" on "),
        ],
        [
            "Nodes connected",
            `${count(status.nodes_connected)} of ${count(status.nodes_total)}`,
            away > 0 ? `${plural(away, "node")} away` : `${size(status.store_bytes)} stored`,
        ],
        [
            "Processes sampled",
            count(status.processes_probed),
            status.last_snapshot && `last snapshot ${ago(status.last_snapshot)}`,
        ],
    ]);
}

/** @param {import("../router.js").View} view */
function welcome(view) {
    view.every(refreshMs(0), async () => {
        const status = await get("status", {}, view.signal);
        if (status.nodes_total || status.last_snapshot) view.reload();
    });
    const advice = empty(
        "No node has joined yet",
        [command("leakhound token"), " prints the command to run on each node."],
        ["Then start a service with ", command("leakhound exec --service NAME -- COMMAND"), "."],
        "This page fills in by itself.",
    );
    return h(
        "div",
        { class: "stacked" },
        pageHeader({ title: "Fleet" }),
        h("div", { class: "card" }, advice),
    );
}

/** @param {import("../router.js").View} view */
export async function render(view) {
    view.setTitle("Fleet");
    let [status, open] = await loadOverview(view.signal);
    if (!status.nodes_total && !status.last_snapshot) return welcome(view);
    const subtitle = h("span");
    const summary = h("div", { class: "stacked" });
    const draw = () => {
        fill(subtitle, headline(status, open.findings));
        fill(summary, figures(status, open.findings), problemList(status.problems));
    };
    draw();
    const panels = [findingsPanel(view, () => open), servicesPanel(view), nodesPanel(view)];
    view.every(refreshMs(status.nodes_total), async () => {
        [status, open] = await loadOverview(view.signal);
        if (!isInUse(summary)) draw();
        await Promise.all(panels.map(({ refresh }) => refresh()));
    });
    return h(
        "div",
        { class: "stacked" },
        pageHeader({ title: "Fleet", subtitle }),
        summary,
        panels.map(({ element }) => element),
    );
}
