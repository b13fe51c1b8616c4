// What stands in for content that is on its way, absent or not to be had.

import { ApiError } from "../lib/api_error.js";
import { fill, h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { button } from "./fields.js";
import { command, withCommands } from "./layout.js";

/** @typedef {import("../lib/dom.js").Child} Child */

export function loading(text = "Loading…") {
    return h("div", { class: "state loading", role: "status" }, text);
}

/**
 * @param {string} title
 * @param {...Child} advice a paragraph each
 */
export function empty(title, ...advice) {
    return h(
        "div",
        { class: "state" },
        h("p", { class: "state-title" }, title),
        advice.map((paragraph) => paragraph && h("p", null, paragraph)),
    );
}

/**
 * @param {unknown} error
 * @returns {[string, ...Child[]]} a title, and what to do
 */
function explain(error) {
    if (!(error instanceof ApiError)) {
        console.error(error);
        return ["The page has a fault", String(error)];
    }
    const said = withCommands(sentence(error.message));
    if (error.status === 401)
        return [
            "Your session has ended",
            ["Run ", command("leakhound web"), " to log in again, then come back to this tab."],
        ];
    if (error.status === 0 || error.code === "http")
        return [
            "The server does not answer",
            [
                "It may be restarting. If this lasts, ",
                command("leakhound status"),
                " says what is wrong.",
            ],
        ];
    if (error.status === 403) return ["Not allowed", said];
    if (error.status === 404) return ["Not found", said];
    return ["The server could not answer that", said];
}

/**
 * @param {unknown} error
 * @param {() => void} [retry]
 */
export function failure(error, retry) {
    const state = empty(...explain(error));
    const isLasting = error instanceof ApiError && [400, 403, 404].includes(error.status);
    if (retry && !isLasting) state.append(button("Try again", retry));
    state.classList.add("failure");
    state.setAttribute("role", "alert");
    return state;
}

/**
 * A part of a view that loads, and may fail, by itself.
 * @param {AbortSignal} signal
 * @param {() => Promise<Child>} load
 */
export function later(signal, load) {
    const place = h("div", { class: "later" });
    const attempt = async () => {
        fill(place, loading());
        try {
            fill(place, await load());
        } catch (error) {
            if (!signal.aborted) fill(place, failure(error, attempt));
        }
    };
    void attempt();
    return place;
}
