// Each service, with the trend of its memory.

import { get } from "../../api.js";
import { badge } from "../../components/badge.js";
import { command } from "../../components/layout.js";
import { sparkline } from "../../components/sparkline.js";
import { empty } from "../../components/states.js";
import { table } from "../../components/table.js";
import { h } from "../../lib/dom.js";
import { UNKNOWN, count, duration, plural, size, sizeChange } from "../../lib/format.js";
import { link } from "../../lib/link.js";
import { findingPath, servicePath } from "../../lib/paths.js";
import { panel } from "./panel.js";

const VERSIONS_SHOWN = 2;

/** @param {Lh.ServiceSummary} service */
function changeOf({ trend }) {
    const [first, last] = [trend[0], trend.at(-1)];
    if (!first || !last || first === last) return null;
    return {
        bytes: Number(last[1]) - Number(first[1]),
        ms: Date.parse(last[0]) - Date.parse(first[0]),
    };
}

/** @param {Lh.ServiceSummary} service */
function trendCell(service) {
    const change = changeOf(service);
    if (!change) return h("span", { class: "muted" }, "too early");
    const measure = service.trend_of === "live_bytes" ? "Live heap" : "Private bytes";
    const words = `${sizeChange(change.bytes)} in ${duration(change.ms)}`;
    return h(
        "span",
        { class: "trend" },
        sparkline(
            service.trend.map(([, value]) => value),
            `${measure} of the mean process: ${words}`,
        ),
        h("span", { class: "muted wide", "aria-hidden": true }, words),
    );
}

/** @param {Lh.ServiceSummary} service */
function nameCell({ service, findings, findings_total, processes, imported }) {
    const [first] = findings;
    const leaks = badge(plural(findings_total, "leak"), "danger");
    return h(
        "span",
        { class: "row" },
        link(servicePath(service), h("b", null, service)),
        first && link(findingPath(first.id), leaks),
        imported ? badge("Imported") : !processes && badge("Ended"),
    );
}

/** @param {Lh.ServiceSummary} service */
function runningVersions({ versions }) {
    const names = versions.filter(({ processes }) => processes).map(({ version }) => version);
    const older = names.length - VERSIONS_SHOWN;
    return names.slice(-VERSIONS_SHOWN).join(", ") + (older > 0 ? ` and ${older} older` : "");
}

/** @type {import("../../components/table.js").Column<Lh.ServiceSummary>[]} */
const columns = [
    { title: "Service", cell: nameCell, sort: (row) => row.service },
    { title: "Trend", cell: trendCell, sort: (row) => changeOf(row)?.bytes },
    { title: "Version", cell: (row) => runningVersions(row) || UNKNOWN, wide: true },
    {
        title: "Nodes",
        cell: (row) => count(row.nodes),
        sort: (row) => row.nodes,
        numeric: true,
        wide: true,
    },
    {
        title: "Processes",
        cell: (row) => count(row.processes),
        sort: (row) => row.processes,
        numeric: true,
        wide: true,
    },
    {
        title: "Live heap",
        cell: (row) => size(row.live_bytes),
        sort: (row) => row.live_bytes,
        numeric: true,
    },
    {
        title: "Private",
        cell: (row) => size(row.private_bytes),
        sort: (row) => row.private_bytes,
        numeric: true,
        wide: true,
    },
];

/** @param {import("../../router.js").View} view */
export function servicesPanel(view) {
    return panel(view, {
        title: "Services",
        key: "services",
        hint: "The trend is that of the mean process",
        async load() {
            const { services, notes } = await get("services", { limit: 0 }, view.signal);
            return { rows: services, notes: services.length ? notes : [] };
        },
        wordsOf: (service) => [service.service, runningVersions(service)],
        draw: (rows) =>
            table({
                caption: "Services",
                rows,
                columns,
                pageSize: 12,
                keep: { view, key: "services" },
            }),
        drawEmpty: () =>
            empty(
                "No service is being sampled",
                ["Start one with ", command("leakhound exec --service NAME -- COMMAND"), ","],
                ["or sample a running process with ", command("leakhound attach --pid PID"), "."],
            ),
    });
}
