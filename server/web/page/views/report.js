// One report of a schedule.

import { get } from "../api.js";
import { copyLinkButton } from "../components/copy_link.js";
import { notes, pageHeader, withCommands } from "../components/layout.js";
import { loading } from "../components/states.js";
import { h } from "../lib/dom.js";
import { SECOND_MS, duration, sentence, time } from "../lib/format.js";
import { link } from "../lib/link.js";
import { reportPath, withQuery } from "../lib/paths.js";
import { scopeInWords, scopeOf } from "../lib/scope.js";
import { changesCard, leakCards, missingCard, servicesCard } from "./schedules/sections.js";

/** @param {Lh.ScheduleReport} report */
function preface({ state, cause, select, time: when, previous_report_id, previous_time }) {
    if (!when) return null;
    const why = cause === "made_up" ? ", to make up for a missed run" : "";
    const run = `Run at ${time(when)} for ${scopeInWords(scopeOf(select))}${why}. `;
    if (!previous_report_id || !previous_time)
        return [run, state === "done" && "There is no previous run to compare with."];
    const gap = duration(Date.parse(when) - Date.parse(previous_time));
    const previous = link(reportPath(previous_report_id), `report ${previous_report_id}`);
    return [run, "Compared with ", previous, `, from ${gap} earlier.`];
}

/** @param {import("../router.js").View} view */
export async function render(view) {
    const load = () => get("schedule/report", { report: view.params.id }, view.signal);
    const report = await load();
    const { id, schedule, state, headline } = report;
    const title = `Report ${id} of ${schedule}`;
    view.setTitle(title);
    if (state === "pending")
        view.every(SECOND_MS, async () => {
            if ((await load()).state !== "pending") view.reload();
        });
    const crumbs = [
        { text: "Reports", href: "/reports" },
        { text: schedule, href: withQuery("/reports", { schedule }) },
    ];
    const result = h(
        "p",
        { class: state === "failed" ? "callout caution" : "lead" },
        headline && withCommands(sentence(headline)),
    );
    return h(
        "div",
        { class: "stacked" },
        pageHeader({ title, crumbs, subtitle: preface(report), actions: copyLinkButton() }),
        state === "pending" ? loading("Taking snapshots…") : result,
        leakCards(report),
        changesCard(report),
        missingCard(report),
        servicesCard(report),
        notes(report.notes),
    );
}
