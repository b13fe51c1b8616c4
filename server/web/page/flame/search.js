// Which boxes a search finds, and how much they hold.
import { chainTo } from "./tree.js";

/** @import { Tree } from "./tree.js" */

/**
 * @typedef {object} Matches
 * @property {Uint8Array} isMatch by box
 * @property {Int32Array} before how many boxes before each match, with one more entry for the end
 */

/**
 * Plain text in a name or a place, whatever its case: names are full of `*`, `(` and `[`.
 * @param {Tree} tree @param {string} text @returns {Matches | null} null if nothing is sought
 */
export function search({ reply }, text) {
    const sought = text.trim().toLowerCase();
    if (!sought) return null;
    const fits = reply.names.map(
        (name, i) =>
            name.toLowerCase().includes(sought) || reply.places[i].toLowerCase().includes(sought),
    );
    const isMatch = new Uint8Array(reply.name.length);
    const before = new Int32Array(reply.name.length + 1);
    for (let box = 1; box < isMatch.length; box++) {
        isMatch[box] = Number(fits[reply.name[box]]);
        before[box + 1] = before[box] + isMatch[box];
    }
    return { isMatch, before };
}

/**
 * Whether there is a match in or below the siblings from `first` to `last`.
 * @param {Tree} tree @param {Matches} matches @param {number} first @param {number} last
 */
export function hasMatch(tree, { before }, first, last) {
    return before[tree.end[last]] > before[first];
}

/**
 * The matches in `zoom` that no other match calls, widest first, so that no stack counts twice.
 * If a caller of `zoom` matches, all of its stacks do.
 * @param {Tree} tree @param {Matches} matches @param {number} zoom
 */
export function outermostMatches(tree, { isMatch }, zoom) {
    if (chainTo(tree, zoom).some((box) => isMatch[box])) return [zoom];
    const found = [];
    for (let box = zoom; box < tree.end[zoom]; box = isMatch[box] ? tree.end[box] : box + 1)
        if (isMatch[box]) found.push(box);
    return found.sort((a, b) => tree.reply.bytes[b] - tree.reply.bytes[a]);
}
