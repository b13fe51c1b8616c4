// The stacks of `top` and `diff` as tables, which are also a flame graph's text alternative.

import { h } from "../lib/dom.js";
import { count, share, size, sizeChange } from "../lib/format.js";
import { stack } from "./stack.js";
import { table } from "./table.js";

/** @template Row @typedef {import("./table.js").Column<Row>} Column */

const EXCERPT_FRAMES = 2;

/**
 * The blamed line and its caller, which open to the whole stack.
 * @param {{frames: Lh.Frame[], blame: number, cut?: boolean}} entry
 */
function foldedStack(entry) {
    if (entry.frames.length <= EXCERPT_FRAMES) return stack(entry);
    const summary = h("summary", { title: "The whole stack" }, stack(entry, EXCERPT_FRAMES));
    const details = h("details", { class: "folded-stack" }, summary);
    details.addEventListener("toggle", () => details.append(stack(entry)), { once: true });
    return details;
}

/**
 * @template Row
 * @param {string} caption
 * @param {readonly Row[]} rows
 * @param {Column<Row>[]} columns
 */
function stackTable(caption, rows, columns) {
    return h("div", { class: "stack-table" }, table({ caption, rows, columns }));
}

/** @param {Lh.TopReply} reply */
export function topTable({ stacks, live_bytes: total }) {
    return stackTable("Largest stacks", stacks, [
        { title: "Live", numeric: true, cell: (row) => h("b", null, size(row.live_bytes)) },
        { title: "Share", numeric: true, wide: true, cell: (row) => share(row.live_bytes / total) },
        { title: "Count", numeric: true, wide: true, cell: (row) => count(row.live_count) },
        { title: "Stack", cell: foldedStack },
    ]);
}

/**
 * @template {Lh.DiffStack} Row
 * @param {{stacks: readonly Row[]}} reply
 * @param {Column<Row>[]} [more] columns to put before the stack
 */
export function diffTable({ stacks }, more = []) {
    const change = (/** @type {Row} */ row) => [
        h("b", null, sizeChange(row.delta_bytes)),
        row.within_noise && h("div", { class: "muted" }, "within noise"),
    ];
    return stackTable("Largest changes", stacks, [
        { title: "Change", numeric: true, cell: change },
        { title: "Before", numeric: true, wide: true, cell: (row) => size(row.before_bytes) },
        { title: "After", numeric: true, wide: true, cell: (row) => size(row.after_bytes) },
        ...more,
        { title: "Stack", cell: foldedStack },
    ]);
}
