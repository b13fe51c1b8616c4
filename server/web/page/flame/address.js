// A box's address, for the URL. It is a short hash of each name from the root down, so it outlives
// new snapshots and stays short however long the names are.
import { chainTo, childrenOf, nameOf, ROOT } from "./tree.js";

/** @import { Tree } from "./tree.js" */

const STEP_LETTERS = 5;
const RADIX = 36;

/** FNV-1a. @param {string} name */
export function hashOf(name) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
    return hash >>> 0;
}

/** @param {Tree} tree @param {number} box */
function stepTo(tree, box) {
    const hash = hashOf(nameOf(tree, box)) % RADIX ** STEP_LETTERS;
    return hash.toString(RADIX).padStart(STEP_LETTERS, "0");
}

/** Empty for the root. @param {Tree} tree @param {number} box */
export function addressOf(tree, box) {
    return chainTo(tree, box)
        .map((at) => stepTo(tree, at))
        .join("");
}

/** The box at `address`, or else its nearest caller. @param {Tree} tree @param {string} address */
export function follow(tree, address) {
    let box = ROOT;
    for (let at = 0; at < address.length; at += STEP_LETTERS) {
        const step = address.slice(at, at + STEP_LETTERS);
        const next = childrenOf(tree, box).find((child) => stepTo(tree, child) === step);
        if (next === undefined) return { box, isExact: false };
        box = next;
    }
    return { box, isExact: true };
}
