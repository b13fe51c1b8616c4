import { h } from "../lib/dom.js";

/** @typedef {import("../lib/dom.js").Child} Child */

/**
 * Labelled bars on one scale, each with its figure in words.
 * @param {{label: Child, value: number, text: Child}[]} entries
 * @param {number} [whole] what a full bar stands for; the largest value if absent
 */
export function bars(entries, whole = Math.max(...entries.map(({ value }) => Math.abs(value)))) {
    const widthOf = (/** @type {number} */ value) => `${(100 * Math.abs(value)) / (whole || 1)}%`;
    return h(
        "ul",
        { class: "bars" },
        entries.map(({ label, value, text }) =>
            h(
                "li",
                null,
                h("span", null, label),
                h("span", { class: "bar" }, h("span", { style: { width: widthOf(value) } })),
                h("span", { class: "numeric" }, text),
            ),
        ),
    );
}
