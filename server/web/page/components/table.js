// A table that sorts by its headings and holds only a page of its rows, however many there are.

import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button } from "./fields.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => import("../lib/dom.js").Child} cell
 * @property {boolean} [numeric] aligned right, and sorted largest first
 * @property {(row: Row) => string | number | null | undefined} [sort]
 * @property {boolean} [wide] left out on a narrow screen
 */

const collator = new Intl.Collator("en", { numeric: true });

/**
 * What is unknown comes last in either direction.
 * @param {string | number | null | undefined} a
 * @param {string | number | null | undefined} b
 * @param {number} direction 1 or -1
 */
function compare(a, b, direction) {
    if (typeof a === "number" && typeof b === "number") return direction * (a - b);
    if (typeof a === "string" && typeof b === "string") return direction * collator.compare(a, b);
    return Number((a ?? null) === null) - Number((b ?? null) === null);
}

/**
 * @template Row
 * @param {{caption: string, rows: readonly Row[], columns: Column<Row>[], pageSize?: number}} parts
 */
export function table({ caption, rows, columns, pageSize = 25 }) {
    let ordered = rows;
    let first = 0;
    const classOf = (/** @type {Column<Row>} */ { numeric, wide }) =>
        [numeric && "numeric", wide && "wide"].filter(Boolean).join(" ") || null;
    const body = h("tbody");
    const position = h("span", { class: "muted", role: "status" });
    const previous = button("Previous", () => turnTo(first - pageSize));
    const next = button("Next", () => turnTo(first + pageSize));

    /** @param {number} index */
    function turnTo(index) {
        if (index < 0 || (index && index >= rows.length)) return;
        first = index;
        const page = ordered.slice(first, first + pageSize);
        const cells = (/** @type {Row} */ row) =>
            columns.map((column) => h("td", { class: classOf(column) }, column.cell(row)));
        fill(
            body,
            page.map((row) => h("tr", null, cells(row))),
        );
        fill(
            position,
            `${count(first + 1)}–${count(first + page.length)} of ${count(rows.length)}`,
        );
        // A button that is really disabled would drop the keyboard's focus.
        previous.setAttribute("aria-disabled", String(first === 0));
        next.setAttribute("aria-disabled", String(first + pageSize >= rows.length));
    }

    const headings = columns.map((column) => {
        const { sort, title, numeric } = column;
        const heading = h("th", { scope: "col", class: classOf(column) });
        if (!sort || rows.length < 2) return fill(heading, title);
        const reorder = () => {
            const was = heading.getAttribute("aria-sort");
            const descends = was ? was === "ascending" : numeric;
            for (const other of headings) other.removeAttribute("aria-sort");
            heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
            ordered = [...rows].sort((a, b) => compare(sort(a), sort(b), descends ? -1 : 1));
            turnTo(0);
        };
        return fill(heading, button(title, reorder));
    });

    turnTo(0);
    return h(
        "div",
        { class: "table" },
        h(
            "div",
            { class: "scrolls" },
            h("table", { "aria-label": caption }, h("thead", null, h("tr", null, headings)), body),
        ),
        rows.length > pageSize && h("div", { class: "pager row" }, position, previous, next),
    );
}
