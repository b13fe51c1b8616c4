import { fill, h } from "../lib/dom.js";
import { SECOND_MS } from "../lib/format.js";

const SMALL_FLEET_NODES = 50;

/** A heading has the focus only to be read out, and a closed list can be given it again. */
const IN_USE =
    ":is(:focus-visible:not(h1, select), :active, :open, [open], .chart-area:hover, .zoomed)";

/**
 * Redrawing would take away the focus, a selection or a zoom, or move a link from under a click.
 * @param {HTMLElement} element
 */
export function isInUse(element) {
    const selection = getSelection();
    return Boolean(
        element.querySelector(IN_USE) ||
        document.querySelector("dialog") ||
        (selection?.type === "Range" && selection.containsNode(element, true)),
    );
}

/**
 * A large fleet costs more to ask about, and changes more slowly.
 * @param {number} nodes
 */
export const refreshMs = (nodes) => (nodes <= SMALL_FLEET_NODES ? 3 : 30) * SECOND_MS;

/**
 * A part of a view that is polled. It is drawn again only when its data changes, so that focus,
 * selected text and a table's page last.
 * @template Data
 * @param {Data} first
 * @param {(data: Data) => import("../lib/dom.js").Child} draw
 */
export function live(first, draw) {
    const place = h("div", { class: "stacked" }, draw(first));
    let shown = JSON.stringify(first);
    /** @param {Data} data */
    const show = (data) => {
        const text = JSON.stringify(data);
        if (text !== shown) fill(place, draw(data));
        shown = text;
    };
    return { place, show };
}
