// The stored reports of schedules, newest first.

import { get } from "../api.js";
import { choice } from "../components/fields.js";
import { card, notes, pageHeader } from "../components/layout.js";
import { empty } from "../components/states.js";
import { table } from "../components/table.js";
import { h } from "../lib/dom.js";
import { count, time } from "../lib/format.js";
import { link } from "../lib/link.js";
import { reportPath } from "../lib/paths.js";

/** More than one schedule keeps, so that choosing a schedule shows all of its reports. */
const MOST_REPORTS = 500;

/**
 * @param {import("../router.js").View} view
 * @param {Lh.ScheduleReportsReply} reply
 */
function list(view, { reports, truncated, reports_total: total }) {
    if (!reports.length)
        return empty("No report yet", [
            "A ",
            link("/schedules", "schedule"),
            " makes one each run.",
        ]);
    const rows = table({
        caption: "Reports",
        rows: reports,
        keep: { view, key: "reports" },
        columns: [
            { title: "Result", cell: (row) => link(reportPath(row.id), row.headline) },
            { title: "Schedule", cell: (row) => row.schedule, sort: (row) => row.schedule },
            { title: "Time", cell: (row) => time(row.time), sort: (row) => row.time },
            { title: "Report", numeric: true, wide: true, cell: (row) => row.id },
        ],
    });
    const cut = `These are the newest ${reports.length} of ${count(total)}; choose a schedule.`;
    return [rows, truncated && notes([cut])];
}

/** @param {import("../router.js").View} view */
export async function render(view) {
    view.setTitle("Reports");
    const chosen = view.query.get("schedule") ?? "";
    const [reply, { schedules }] = await Promise.all([
        get("schedule/reports", { schedule: chosen, limit: MOST_REPORTS }, view.signal),
        get("schedule/list", {}, view.signal),
    ]);
    // The reports of a schedule that was removed stay.
    const names = new Set(["", chosen, ...schedules.map(({ name }) => name)]);
    for (const { schedule } of reply.reports) names.add(schedule);
    const options = [...names].sort().map((name) => [name, name || "All"]);
    const actions = choice("Schedule", "schedule", options, chosen, (schedule) =>
        view.go({ schedule, reports_page: null }),
    );
    return h(
        "div",
        { class: "stacked" },
        pageHeader({ title: "Reports", subtitle: "What each scheduled run found." }),
        card({ title: "Newest first", actions, flush: true }, list(view, reply)),
    );
}
