// The form that adds a schedule.

import { post } from "../../api.js";
import { ask } from "../../components/dialog.js";
import { choice, field } from "../../components/fields.js";
import { bodyOf, scopeFields } from "../scope_fields.js";
import { fill, h } from "../../lib/dom.js";

const TIMINGS = [
    ["daily", "Daily"],
    ["cron", "By cron expression"],
];

const MEMORIES = [
    ["false", "Native"],
    ["true", "Also .NET types (each run pauses those processes)"],
];

function timingFields() {
    const daily = field("At", { name: "daily", type: "time", value: "03:00", required: true });
    const cron = field("Expression", {
        name: "cron",
        placeholder: "0 8 * * mon-fri",
        required: true,
    });
    const place = h("div", null, daily);
    const choose = (/** @type {string} */ value) => fill(place, value === "cron" ? cron : daily);
    // With no name, the choice itself is not sent.
    return h("div", { class: "field-pairs" }, choice("Runs", "", TIMINGS, "daily", choose), place);
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Lh.ScheduleReply | undefined>} if it was added
 */
export async function askToAdd(signal) {
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    let reply;
    await ask({
        title: "Add a schedule",
        body: [
            field("Name", { name: "name", required: true }),
            timingFields(),
            field("Time zone", { name: "zone", value: zone }),
            ...scopeFields({}, "If empty, every service.", signal),
            choice("Memory", "managed", MEMORIES, "false"),
        ],
        confirm: "Add",
        submit: async (form) => (reply = await post("schedule/add", bodyOf(form))),
    });
    return reply;
}
