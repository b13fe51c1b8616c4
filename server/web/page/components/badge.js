import { h } from "../lib/dom.js";

/** @typedef {"danger" | "warning" | "good" | "info" | "neutral"} Tone */

/**
 * The text carries the meaning, and the tone only repeats it.
 * @param {string} text
 * @param {Tone} [tone]
 */
export function badge(text, tone = "neutral") {
    return h("span", { class: `badge ${tone}` }, text);
}
