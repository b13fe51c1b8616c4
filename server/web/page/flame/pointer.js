// The outline and the tooltip of the box under the pointer. They lie over the canvas, so moving
// the pointer repaints nothing.
import { fill, h } from "../lib/dom.js";
import { extentOf } from "./layout.js";
import { nameOf, NARROW } from "./tree.js";
import { amountOf, figuresOf, shortNameOf } from "./words.js";

/** @import { Scene } from "./paint.js" */
/** @import { Tree } from "./tree.js" */

const TIP_GAP = 14;

/** @param {HTMLElement} outline @param {Scene} scene @param {number} box */
export function placeOutline(outline, { tree, zoom, width, rowHeight }, box) {
    const extent = extentOf(tree, zoom, width, box);
    Object.assign(outline.style, {
        left: `${Math.round(extent.x)}px`,
        top: `${tree.depth[box] * rowHeight}px`,
        width: `${Math.max(extent.width - 1, 2)}px`,
        height: `${rowHeight - 1}px`,
    });
}

/** @param {Tree} tree @param {number} box */
export function describe(tree, box) {
    const name = nameOf(tree, box);
    const place = tree.reply.places[tree.reply.name[box]];
    return [
        h("span", { class: "flame-name mono" }, name === NARROW ? shortNameOf(tree, box) : name),
        " ",
        h("span", null, h("strong", null, amountOf(tree, box)), `, ${figuresOf(tree, box)}`),
        " ",
        place && h("span", { class: "muted mono" }, place),
    ];
}

/** @param {HTMLElement} tip @param {Tree} tree @param {number} box @param {MouseEvent} event */
export function showTip(tip, tree, box, { clientX, clientY }) {
    fill(tip, describe(tree, box));
    tip.hidden = false;
    const { offsetWidth, offsetHeight } = tip;
    const room = document.documentElement.clientWidth - offsetWidth - TIP_GAP;
    const fitsBelow = clientY + 2 * TIP_GAP + offsetHeight < innerHeight;
    const top = fitsBelow ? clientY + TIP_GAP : clientY - TIP_GAP - offsetHeight;
    tip.style.translate = `${Math.max(Math.min(clientX + TIP_GAP, room), 0)}px ${top}px`;
}
