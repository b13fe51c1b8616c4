// A call stack, innermost frame first, with the line to look at marked.

import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { frameName, framePlace } from "../lib/names.js";

/**
 * What calls main is the same in every program.
 * @param {Lh.Frame[]} frames
 * @param {number} index
 */
function isStartUp(frames, index) {
    return (
        frames[index - 1]?.function === "main" ||
        frames[index]?.function?.startsWith("__libc_start_")
    );
}

/**
 * An address alone says little, so a frame with no name is shown with the function that it calls.
 * @param {Lh.Frame[]} frames
 * @param {number} blame
 * @param {number} most
 */
function excerptOf(frames, blame, most) {
    const first = !frames[blame]?.function && frames[blame - 1]?.function ? blame - 1 : blame;
    let end = blame + 1;
    while (end < frames.length && end - blame < most && !isStartUp(frames, end)) end++;
    return { first, end };
}

/**
 * @param {Lh.Frame} frame
 * @param {boolean} isBlamed
 */
function line(frame, isBlamed) {
    return h(
        "li",
        { class: isBlamed ? "blamed" : null },
        isBlamed && h("span", { class: "unseen" }, "Blamed: "),
        h(
            "span",
            { class: "function", title: frame.function },
            frameName(frame),
            frame.inlined && h("small", null, " inlined"),
        ),
        h("span", { class: "place", title: frame.file ?? frame.module }, framePlace(frame)),
    );
}

/**
 * @param {{frames: Lh.Frame[], blame: number, cut?: boolean}} stack
 * @param {number} [mostFrames] from the blamed one outwards; all if absent
 */
export function stack({ frames, blame, cut }, mostFrames) {
    if (!frames.length) return h("p", { class: "muted" }, "No stack was recorded.");
    const blamed = blame < frames.length ? blame : 0;
    const { first, end } = mostFrames
        ? excerptOf(frames, blamed, mostFrames)
        : { first: 0, end: frames.length };
    const remark = `cut after ${plural(frames.length, "frame")}: the outer callers were not recorded`;
    return h(
        "ol",
        { class: "stack" },
        frames.slice(first, end).map((frame, i) => line(frame, first + i === blamed)),
        cut && !mostFrames && h("li", { class: "muted" }, remark),
    );
}
