// Controls, each with its label.

import { h } from "../lib/dom.js";

/**
 * @param {string} text
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {"primary" | "quiet" | "danger"} [look]
 */
export function button(text, onclick, look) {
    return h("button", { type: "button", class: look, onclick }, text);
}

/**
 * @param {string} label
 * @param {Record<string, unknown>} attributes of the input
 * @param {string} [hint]
 */
export function field(label, attributes, hint) {
    return h(
        "label",
        { class: "field" },
        h("span", null, label),
        h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes }),
        hint && h("small", null, hint),
    );
}

/**
 * @param {string} label
 * @param {string} name
 * @param {readonly (readonly string[])[]} options each a value and its text
 * @param {string | null | undefined} current
 * @param {(value: string) => void} [onchange]
 */
export function choice(label, name, options, current, onchange) {
    const select = h(
        "select",
        { name, "aria-label": label },
        options.map(([value, text]) => h("option", { value, selected: value === current }, text)),
    );
    select.addEventListener("change", () => onchange?.(select.value));
    return h("label", { class: "field" }, h("span", null, label), select);
}

/**
 * A box that narrows a list as one types.
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => void} oninput
 */
export function filterBox(label, value, oninput) {
    const input = h("input", {
        type: "search",
        name: label,
        value,
        placeholder: label,
        "aria-label": label,
    });
    input.addEventListener("input", () => oninput(input.value));
    return input;
}
