// The schedules, with what an operator can do to them.

import { get, post } from "../api.js";
import { ask } from "../components/dialog.js";
import { button } from "../components/fields.js";
import { card, notes, pageHeader } from "../components/layout.js";
import { empty, failure } from "../components/states.js";
import { fill, h } from "../lib/dom.js";
import { ago, sentence } from "../lib/format.js";
import { link } from "../lib/link.js";
import { reportPath, withQuery } from "../lib/paths.js";
import { scopeInWords, scopeOf } from "../lib/scope.js";
import { navigate } from "../router.js";
import { isOperator } from "../session.js";
import { askToAdd } from "./schedules/add.js";

/** @typedef {import("../router.js").View} View */

/**
 * @param {View} view
 * @param {string} name
 * @param {HTMLElement} trouble
 */
function runButton({ signal }, name, trouble) {
    const control = button("Run now", async () => {
        if (control.ariaDisabled === "true") return;
        fill(control, "Running…").ariaDisabled = "true";
        fill(trouble);
        try {
            navigate(reportPath((await post("schedule/run", { name }, signal)).id));
        } catch (error) {
            if (!signal.aborted) fill(trouble, failure(error));
            fill(control, "Run now").ariaDisabled = "false";
        }
    });
    return control;
}

/**
 * @param {View} view
 * @param {string} name
 */
async function askToRemove(view, name) {
    const isRemoved = await ask({
        title: `Remove the schedule ${name}?`,
        body: h("p", null, "It will not run again. Its reports stay."),
        confirm: "Remove",
        submit: () => post("schedule/remove", { name }),
    });
    if (isRemoved) view.reload();
}

/** @param {Lh.Schedule} schedule */
function nextRun({ problem, next_run, next_run_in_zone }) {
    if (problem) return h("span", { class: "urgent" }, sentence(`it cannot run: ${problem}`));
    if (!next_run) return "Never";
    return [next_run_in_zone, h("span", { class: "muted" }, ` · ${ago(next_run)}`)];
}

/** @param {Lh.Schedule} schedule */
function lastRun({ name, last_report_id, last_headline, last_run }) {
    if (!last_report_id) return "None yet";
    return [
        link(reportPath(last_report_id), last_headline ?? `Report ${last_report_id}`),
        h("span", { class: "muted" }, ` · ${ago(last_run)} · `),
        link(withQuery("/reports", { schedule: name }), "all its reports"),
    ];
}

/**
 * @param {View} view
 * @param {Lh.Schedule} schedule
 */
function scheduleCard(view, schedule) {
    const { name, daily, cron, zone, select, managed } = schedule;
    const trouble = h("div");
    const hint = [
        daily ? `Daily at ${daily}` : ["Cron ", h("code", null, cron)],
        ` in ${zone}, for ${scopeInWords(scopeOf(select))}`,
        managed && ", with .NET types",
    ];
    const actions = isOperator() && [
        runButton(view, name, trouble),
        button("Remove", () => askToRemove(view, name), "danger"),
    ];
    const runs = h(
        "dl",
        { class: "pairs" },
        [h("dt", null, "Next run"), h("dd", null, nextRun(schedule))],
        [h("dt", null, "Last run"), h("dd", null, lastRun(schedule))],
    );
    return card({ title: name, hint, actions }, h("div", { class: "stacked" }, runs, trouble));
}

/** @param {View} view */
async function cards(view) {
    const { schedules } = await get("schedule/list", {}, view.signal);
    if (schedules.length) return schedules.map((schedule) => scheduleCard(view, schedule));
    const advice = `${isOperator() ? "Add" : "An operator can add"} one to get a report each day.`;
    return h("div", { class: "card" }, empty("No schedules", advice));
}

/** @param {View} view */
export async function render(view) {
    view.setTitle("Schedules");
    const list = h("div", { class: "stacked" }, await cards(view));
    const remarks = h("div", { role: "status" });
    const add = async () => {
        const reply = await askToAdd(view.signal);
        if (!reply) return;
        fill(remarks, notes(reply.notes));
        fill(list, await cards(view).catch((error) => failure(error, view.reload)));
    };
    return h(
        "div",
        { class: "stacked" },
        pageHeader({
            title: "Schedules",
            subtitle:
                "Each run takes snapshots, compares with the one before, and stores a report.",
            actions: isOperator() && button("Add a schedule", add, "primary"),
        }),
        remarks,
        list,
    );
}
