// Where boxes go when one of them fills the width. Callers are on top, and a box's row is its depth.
import { chainTo, childrenOf, holds, NO_BOX, ROOT } from "./tree.js";

/** @import { Tree } from "./tree.js" */

/**
 * What is painted: one box, or a run of siblings that are each too narrow.
 * @typedef {object} Cell
 * @property {number} box the first of a run
 * @property {number} last the last of a run, or else `box`
 * @property {number} x
 * @property {number} width
 * @property {boolean} isSliver its callees are not painted
 * @property {boolean} [isCut] nor are they here, so that one thin stack cannot make the graph very tall
 */

export const LEAST_PIXELS = 2;

/** Below the last row with a box of this share of the width, only so many more are painted. */
const WIDE_SHARE = 1 / 25;
export const MOST_THIN_ROWS = 10;

/** @param {Tree} tree @param {number} zoom @param {number} width */
function pixelsPerByte({ reply }, zoom, width) {
    return width / Math.max(reply.bytes[zoom], 1);
}

/**
 * Their number is bounded by the pixels, however large the tree is.
 * @param {Tree} tree @param {number} zoom @param {number} width
 */
export function cellsOf(tree, zoom, width) {
    const scale = pixelsPerByte(tree, zoom, width);
    /** @type {Cell[]} */
    const cells = [ROOT, ...chainTo(tree, zoom)].map((box) => ({
        box,
        last: box,
        x: 0,
        width,
        isSliver: false,
    }));
    let lastWideRow = 0;
    // Row by row, so that a wide box is met before any thin one below it.
    for (let next = cells.length - 1; next < cells.length; next++) {
        const cell = cells[next];
        const row = tree.depth[cell.box];
        if (cell.width >= WIDE_SHARE * width) lastWideRow = row;
        cell.isCut = row >= lastWideRow + MOST_THIN_ROWS && tree.end[cell.box] > cell.box + 1;
        if (cell.isSliver || cell.isCut) continue;
        let { x } = cell;
        /** @type {Cell | null} */
        let run = null;
        for (const box of childrenOf(tree, cell.box)) {
            const pixels = tree.reply.bytes[box] * scale;
            const isSliver = pixels < LEAST_PIXELS;
            if (isSliver && run && run.width < LEAST_PIXELS) {
                run.last = box;
                run.width += pixels;
            } else {
                const callee = { box, last: box, x, width: pixels, isSliver };
                cells.push(callee);
                run = isSliver ? callee : null;
            }
            x += pixels;
        }
    }
    return cells;
}

/**
 * Of `zoom`, a caller of it, or a box below it.
 * @param {Tree} tree @param {number} zoom @param {number} width @param {number} box
 */
export function extentOf(tree, zoom, width, box) {
    if (holds(tree, box, zoom)) return { x: 0, width };
    const { parent, bytes } = tree.reply;
    let before = 0;
    for (let at = box; at > zoom; at = parent[at])
        for (let elder = parent[at] + 1; elder < at; elder = tree.end[elder])
            before += bytes[elder];
    const scale = pixelsPerByte(tree, zoom, width);
    return { x: before * scale, width: bytes[box] * scale };
}

/**
 * The painted box at a point, even one of a run; or NO_BOX.
 * @param {Tree} tree @param {number} zoom @param {number} width
 * @param {number} x @param {number} row
 */
export function boxAt(tree, zoom, width, x, row) {
    if (row < 0 || x < 0 || x >= width) return NO_BOX;
    if (row <= tree.depth[zoom]) return [ROOT, ...chainTo(tree, zoom)][row];
    const { bytes } = tree.reply;
    const scale = pixelsPerByte(tree, zoom, width);
    let [box, offset] = [zoom, x / scale];
    while (tree.depth[box] < row) {
        if (bytes[box] * scale < LEAST_PIXELS) return NO_BOX;
        let child = box + 1;
        for (; child < tree.end[box] && offset >= bytes[child]; child = tree.end[child])
            offset -= bytes[child];
        if (child === tree.end[box]) return NO_BOX;
        box = child;
    }
    return box;
}

/**
 * Where an arrow key leads from `box`, among the cells; `box` itself at an edge.
 * @param {Tree} tree @param {Cell[]} cells @param {number} box
 * @param {"up" | "down" | "left" | "right"} way
 */
export function neighbourOf(tree, cells, box, way) {
    const { parent, bytes } = tree.reply;
    if (way === "up") return Math.max(parent[box], ROOT);
    const painted = cells.map((cell) => cell.box);
    if (way === "down") {
        const callees = painted.filter((other) => parent[other] === box);
        return callees.sort((a, b) => bytes[b] - bytes[a])[0] ?? box;
    }
    const row = painted.filter((other) => tree.depth[other] === tree.depth[box]);
    const next =
        way === "right" ? row.find((other) => other > box) : row.findLast((other) => other < box);
    return next ?? box;
}
