import { fill, h } from "../lib/dom.js";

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
