// What a flame graph says in words.
import { plural, share, size, sizeChange } from "../lib/format.js";
import { plainName } from "../lib/names.js";
import { childrenOf, nameOf, NARROW, ROOT } from "./tree.js";

/** @import { Tree } from "./tree.js" */

/** @param {Tree} tree @param {number} box */
export function shortNameOf(tree, box) {
    const name = nameOf(tree, box);
    return name === NARROW ? "several small ones" : plainName(name);
}

/** @param {Tree} tree @param {number} box */
function changeOf({ reply }, box) {
    return reply.after_bytes[box] - reply.before_bytes[box];
}

/** @param {Tree} tree @param {number} box */
export function amountOf(tree, box) {
    return tree.reply.diff ? sizeChange(changeOf(tree, box)) : size(tree.reply.bytes[box]);
}

/** What follows the amount. @param {Tree} tree @param {number} box */
export function figuresOf(tree, box) {
    const { reply } = tree;
    if (reply.diff) {
        const ends = `from ${size(reply.before_bytes[box])} to ${size(reply.after_bytes[box])}`;
        return reply.rise_bytes[box] ? ends : `${ends}, no net change beyond noise`;
    }
    if (box === ROOT) return `in ${plural(reply.stacks, "stack")}`;
    const ofAll = `${share(reply.bytes[box] / Math.max(reply.bytes[ROOT], 1))} of all`;
    const callees = childrenOf(tree, box).reduce((sum, child) => sum + reply.bytes[child], 0);
    const own = reply.bytes[box] - callees;
    return callees && own && !reply.truncated ? `${ofAll}, ${size(own)} allocated here` : ofAll;
}

/**
 * @param {Tree} tree @param {number[]} found the outermost matches @param {number} zoom
 * @param {boolean} isPartial some boxes are missing, and so were not searched
 */
export function matchesInWords(tree, found, zoom, isPartial) {
    const { bytes, diff } = tree.reply;
    if (!found.length && isPartial) return "No match; zoom in to search the smallest stacks";
    if (!found.length) return zoom === ROOT ? "No match" : "No match in this part";
    const held = found.reduce((sum, box) => sum + bytes[box], 0);
    const amount = diff
        ? sizeChange(found.reduce((sum, box) => sum + changeOf(tree, box), 0))
        : size(held);
    const whole = zoom !== ROOT ? "this part" : diff ? "all change" : "all";
    const atLeast = isPartial && held < bytes[zoom] ? "at least " : "";
    return `Matched: ${amount}, ${atLeast}${share(held / Math.max(bytes[zoom], 1))} of ${whole}`;
}
