// The colours of boxes. A difference runs from blue through grey to orange, which stay apart in
// every common kind of colour blindness; labels repeat the sign.
import { hashOf } from "./address.js";
import { nameOf, NARROW, ROOT } from "./tree.js";

/** @import { Tree } from "./tree.js" */
/** @typedef {[number, number, number]} Rgb */
/** @typedef {Record<"neutral" | "warm" | "hot" | "rise" | "fall" | "match" | "ink", Rgb>} Palette */

/** `ink` is legible on every blend of the others. @type {Record<"light" | "dark", Palette>} */
export const palettes = {
    light: {
        neutral: [224, 226, 231],
        warm: [253, 222, 150],
        hot: [247, 166, 122],
        rise: [245, 140, 50],
        fall: [96, 165, 240],
        match: [196, 167, 250],
        ink: [24, 26, 32],
    },
    dark: {
        neutral: [58, 63, 74],
        warm: [128, 96, 34],
        hot: [150, 72, 48],
        rise: [176, 82, 10],
        fall: [32, 104, 190],
        match: [116, 76, 208],
        ink: [250, 250, 252],
    },
};

/** @param {Rgb} from @param {Rgb} to @param {number} share @returns {Rgb} */
function blend(from, to, share) {
    /** @param {number} i */
    const channel = (i) => Math.round(from[i] + (to[i] - from[i]) * share);
    return [channel(0), channel(1), channel(2)];
}

/** @param {Rgb} colour */
export function css(colour) {
    return `rgb(${colour.join(" ")})`;
}

/**
 * From -1, all gone, to 1, all new; 0 for noise. A small rise in a large stack must still show.
 * @param {Tree} tree @param {number} box
 */
export function leanOf({ reply }, box) {
    const [before, after] = [reply.before_bytes[box], reply.after_bytes[box]];
    const share = Math.abs(after - before) / Math.max(before, after, 1);
    return (reply.rise_bytes[box] / Math.max(reply.bytes[box], 1)) * (0.4 + 0.6 * Math.sqrt(share));
}

/** @param {Palette} palette @param {number} lean */
export function colourOfLean(palette, lean) {
    return blend(palette.neutral, lean > 0 ? palette.rise : palette.fall, Math.abs(lean));
}

/**
 * Outside a difference, a function has one colour wherever it is.
 * @param {Palette} palette @param {Tree} tree @param {number} box
 */
export function colourOf(palette, tree, box) {
    if (tree.reply.diff) return colourOfLean(palette, leanOf(tree, box));
    const name = nameOf(tree, box);
    if (box === ROOT || name === NARROW) return palette.neutral;
    return blend(palette.warm, palette.hot, (hashOf(name) % 256) / 255);
}
