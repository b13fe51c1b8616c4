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
 * @param {object} parts
 * @param {string} parts.caption
 * @param {readonly Row[]} parts.rows
 * @param {Column<Row>[]} parts.columns
 * @param {number} [parts.pageSize]
 * @param {{view: import("../router.js").View, key: string}} [parts.keep]
 *     keeps the order and the page in the address, as KEY_sort and KEY_page
 */
export function table({ caption, rows, columns, pageSize = 25, keep }) {
    const kept = (/** @type {string} */ name) => keep?.view.query.get(`${keep.key}_${name}`) ?? "";
    const lastPage = Math.max(Math.ceil(rows.length / pageSize), 1);
    let page = Math.min(Math.max(parseInt(kept("page")) || 1, 1), lastPage);
    let order = kept("sort"); // a column's title, after "-" if it descends
    const classOf = (/** @type {Column<Row>} */ { numeric, wide }) =>
        [numeric && "numeric", wide && "wide"].filter(Boolean).join(" ") || null;
    const body = h("tbody");
    const position = h("span", { class: "muted", role: "status" });
    const previous = button("Previous", () => page > 1 && change(order, page - 1));
    const next = button("Next", () => page < lastPage && change(order, page + 1));
    const headings = columns.map((column) => {
        const { sort, title, numeric } = column;
        const [usual, reverse] = numeric ? [`-${title}`, title] : [title, `-${title}`];
        const reorder = () => change(order === usual ? reverse : usual, 1);
        const label = sort && rows.length > 1 ? button(title, reorder) : title;
        return h("th", { scope: "col", class: classOf(column) }, label);
    });

    function draw() {
        const direction = order.startsWith("-") ? -1 : 1;
        const index = columns.findIndex(
            ({ title, sort }) => sort && title === order.replace(/^-/, ""),
        );
        const sort = columns[index]?.sort;
        const ordered = sort
            ? [...rows].sort((a, b) => compare(sort(a), sort(b), direction))
            : rows;
        for (const heading of headings) heading.removeAttribute("aria-sort");
        headings[index]?.setAttribute("aria-sort", direction < 0 ? "descending" : "ascending");
        const first = (page - 1) * pageSize;
        const shown = ordered.slice(first, first + pageSize);
        const cells = (/** @type {Row} */ row) =>
            columns.map((column) => h("td", { class: classOf(column) }, column.cell(row)));
        fill(
            body,
            shown.map((row) => h("tr", null, cells(row))),
        );
        fill(
            position,
            `${count(first + 1)}–${count(first + shown.length)} of ${count(rows.length)}`,
        );
        // A button that is really disabled would drop the keyboard's focus.
        previous.setAttribute("aria-disabled", String(page === 1));
        next.setAttribute("aria-disabled", String(page === lastPage));
    }

    /**
     * @param {string} newOrder
     * @param {number} newPage
     */
    function change(newOrder, newPage) {
        [order, page] = [newOrder, newPage];
        keep?.view.setQuery({
            [`${keep.key}_sort`]: order,
            [`${keep.key}_page`]: page > 1 ? String(page) : null,
        });
        draw();
    }

    draw();
    return h(
        "div",
        { class: "table" },
        h(
            "div",
            { class: "scrolls" },
            h("table", { "aria-label": caption }, h("thead", null, h("tr", null, headings)), body),
        ),
        lastPage > 1 && h("div", { class: "pager row" }, position, previous, next),
    );
}
