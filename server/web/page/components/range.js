// The time range of a view, which is `since` and `until` in its address, typed as for the CLI.

import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { ask } from "./dialog.js";
import { choice, field } from "./fields.js";

const CUSTOM = "custom";
const PRESETS = [
    ["", "Default"],
    ["15m", "Last 15 min"],
    ["1h", "Last hour"],
    ["6h", "Last 6 h"],
    ["1d", "Last 24 h"],
    ["7d", "Last 7 days"],
    ["30d", "Last 30 days"],
];

/** @param {URLSearchParams} query */
function rangeOf(query) {
    return { since: query.get("since"), until: query.get("until") };
}

/** @param {string | null} text */
const isAbsolute = (text) => /^\d{4}-/.test(text ?? "") && !Number.isNaN(Date.parse(text ?? ""));

/** @param {string | null} text */
const inWords = (text) => (isAbsolute(text) ? time(text) : text);

/** @param {import("../router.js").View} view */
async function askForRange(view) {
    /** @type {Record<string, string | null>} */
    const range = rangeOf(view.query);
    const input = (
        /** @type {string} */ label,
        /** @type {string} */ name,
        /** @type {string} */ hint,
    ) => {
        const value = isAbsolute(range[name]) ? time(range[name]).replace(" ", "T") : null;
        return field(label, { name, value, type: "datetime-local", step: 1 }, hint);
    };
    const body = h(
        "div",
        { class: "stacked" },
        input("From", "since", "In your time zone."),
        input("To", "until", "Leave it empty for the newest data."),
    );
    const [from, to] = body.querySelectorAll("input");
    body.addEventListener("input", () => {
        const isBackwards = Date.parse(to.value) <= Date.parse(from.value);
        to.setCustomValidity(isBackwards ? "The range must end after it begins." : "");
    });
    const isChosen = await ask({
        title: "Choose a time range",
        body,
        confirm: "Show",
        // The address has UTC, so that it means the same to whoever is sent it.
        submit: (form) => {
            for (const [name, text] of form)
                range[name] = text ? new Date(String(text)).toISOString() : null;
        },
    });
    if (isChosen) view.go(range);
}

/** @param {import("../router.js").View} view */
export function rangePicker(view) {
    const { since, until } = rangeOf(view.query);
    const isPreset = !until && PRESETS.some(([value]) => value === (since ?? ""));
    const current = isPreset ? (since ?? "") : "current";
    const own = [current, `${inWords(since) ?? "The start"} to ${inWords(until) ?? "now"}`];
    const options = [...PRESETS, ...(isPreset ? [] : [own]), [CUSTOM, "Choose…"]];
    const picker = choice("Time range", "range", options, current, (value) => {
        if (value === current) return;
        if (value !== CUSTOM) return view.go({ since: value, until: null });
        for (const select of picker.querySelectorAll("select")) select.value = current;
        void askForRange(view);
    });
    return picker;
}
