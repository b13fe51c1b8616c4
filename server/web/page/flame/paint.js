// Draws cells on a canvas.
import { colourOf, css } from "./colours.js";
import { hasMatch } from "./search.js";
import { amountOf, shortNameOf } from "./words.js";

/** @import { Palette } from "./colours.js" */
/** @import { Cell } from "./layout.js" */
/** @import { Matches } from "./search.js" */
/** @import { Tree } from "./tree.js" */

/**
 * @typedef {object} Scene
 * @property {Tree} tree
 * @property {Cell[]} cells
 * @property {number} zoom
 * @property {Matches | null} matches
 * @property {Palette} palette
 * @property {number} width
 * @property {number} rowHeight
 */

const PADDING = 5;
const LEAST_LABEL_LETTERS = 4;
const CALLER_ALPHA = 0.5;
const UNMATCHED_ALPHA = 0.3;

/** A name's end tells most, so its outer scopes go first. @param {string} name @param {number} room */
export function fitted(name, room) {
    let text = name;
    for (let at; text.length > room && (at = text.indexOf("::")) >= 0 && at + 2 < text.length;)
        text = text.slice(at + 2);
    return text.length > room ? `${text.slice(0, room - 1)}…` : text;
}

/** @param {Scene} scene @param {Cell} cell */
function shadeOf({ tree, zoom, matches, palette }, { box, last, isSliver, isCut }) {
    const isMatch =
        matches && (isSliver || isCut ? hasMatch(tree, matches, box, last) : matches.isMatch[box]);
    // In a difference the colour is the message, so a match stands out only by being undimmed.
    const colour = isMatch && !tree.reply.diff ? palette.match : colourOf(palette, tree, box);
    const alpha = matches && !isMatch ? UNMATCHED_ALPHA : box < zoom ? CALLER_ALPHA : 1;
    return { colour, alpha };
}

/**
 * @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {Cell} cell
 * @param {number} letterWidth
 */
function paintLabel(pen, { tree, rowHeight }, { box, x, width }, letterWidth) {
    const pixels = width - 2 * PADDING;
    const room = Math.floor(pixels / letterWidth);
    if (room < LEAST_LABEL_LETTERS) return;
    const middle = tree.depth[box] * rowHeight + rowHeight / 2;
    const [name, amount] = [shortNameOf(tree, box), amountOf(tree, box)];
    pen.fillText(fitted(name, room), x + PADDING, middle, pixels);
    if (name.length + amount.length + 2 <= room)
        pen.fillText(amount, x + width - PADDING - amount.length * letterWidth, middle);
}

/** Also gives the canvas its height. @param {HTMLCanvasElement} canvas @param {Scene} scene */
export function paint(canvas, scene) {
    const { tree, cells, palette, width, rowHeight } = scene;
    const rows = 1 + cells.reduce((most, cell) => Math.max(most, tree.depth[cell.box]), 0);
    const density = Math.min(devicePixelRatio, 2);
    canvas.width = Math.round(width * density);
    canvas.height = Math.round(rows * rowHeight * density);
    canvas.style.height = `${rows * rowHeight}px`;
    const pen = canvas.getContext("2d");
    if (!pen) return;
    pen.scale(density, density);
    pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
    pen.textBaseline = "middle";
    const letterWidth = pen.measureText("0").width;
    const ink = css(palette.ink);
    for (const cell of cells) {
        const { colour, alpha } = shadeOf(scene, cell);
        const [left, right] = [Math.round(cell.x), Math.round(cell.x + cell.width)];
        const painted = Math.max(right - left - (cell.isSliver ? 0 : 1), 1);
        pen.globalAlpha = alpha;
        pen.fillStyle = css(colour);
        pen.fillRect(left, tree.depth[cell.box] * rowHeight, painted, rowHeight - 1);
        pen.globalAlpha = alpha < 1 ? 0.7 : 1;
        pen.fillStyle = ink;
        paintLabel(pen, scene, cell, letterWidth);
    }
}
