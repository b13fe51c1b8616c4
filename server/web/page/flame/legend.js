// What a flame graph's widths and colours mean.
import { h } from "../lib/dom.js";
import { colourOfLean, css } from "./colours.js";

/** @import { Palette } from "./colours.js" */

/** @param {Palette} palette @param {number[]} leans @param {string} text */
function key(palette, leans, text) {
    const swatches = leans.map((lean) =>
        h("i", { style: { background: css(colourOfLean(palette, lean)) } }),
    );
    return h("span", { class: "flame-key" }, swatches, text);
}

/** @param {Lh.FlameReply} reply @param {Palette} palette */
export function legend(reply, palette) {
    if (!reply.diff) return [h("span", null, "Callers are on top. Width is live bytes.")];
    return [
        key(palette, [-1, -0.5], "Shrank"),
        key(palette, [0], "Noise, or no net change"),
        key(palette, [0.5, 1], "Grew"),
        h("span", null, "Callers are on top. Width is change, either way."),
    ];
}
