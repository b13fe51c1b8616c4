// An answer of `why` about one finding.

import { badge } from "../../components/badge.js";
import { notes } from "../../components/layout.js";
import { stack } from "../../components/stack.js";
import { h } from "../../lib/dom.js";
import { count, duration, plural, size } from "../../lib/format.js";
import { frameName, framePlace, plainName } from "../../lib/names.js";

const STACKS_SHOWN = 4;
const HOLDERS_SHOWN = 4;
const STEPS_SHOWN = 6;

/** @param {number} microseconds */
export function pause(microseconds) {
    return microseconds < 1000 ? "1 ms" : duration(microseconds / 1000);
}

/**
 * Blocks are named by their type, or else the function that allocates them, or else their size.
 * @param {Lh.WhyStep} step
 */
function stepName({ type, shared, frame, block_bytes, count: blocks }) {
    if (type)
        return `${blocks === 1 ? "" : `${count(blocks)} × `}${plainName(type)}${shared ? " (shared)" : ""}`;
    if (frame) return `${plural(blocks, "block")} from ${frameName(frame)}`;
    return (
        plural(blocks, "block") + (block_bytes === null ? "" : ` of ${size(block_bytes)} or more`)
    );
}

/** @param {Lh.WhyStep} step */
function stepItem(step) {
    return h(
        "li",
        null,
        h("span", { title: step.type }, stepName(step)),
        step.frame && h("small", null, framePlace(step.frame)),
    );
}

/**
 * The start of a long path says whose structure it is, and its end which blocks are meant.
 * @param {Lh.WhyHolder} holder
 * @param {string} noun
 */
function pathOf({ root, module, bytes, retained_bytes, path }, noun) {
    const detail = retained_bytes ? `retains ${size(retained_bytes)} in all` : module;
    const items = [
        h("li", { class: "root" }, h("span", null, root), detail && h("small", null, detail)),
    ];
    let skipped = 0;
    path.forEach((step, i) => {
        skipped += step.skipped_before;
        if (i >= STEPS_SHOWN - 1 && i + 1 < path.length) {
            skipped += step.count;
            return;
        }
        if (skipped) items.push(h("li", { class: "muted" }, plural(skipped, `more ${noun}`)));
        items.push(stepItem(step));
        skipped = 0;
    });
    return [
        h("p", null, `${size(bytes)} is held by`),
        h("ol", { class: "block-path", "aria-label": "The path of pointers" }, items),
    ];
}

/**
 * @param {Lh.WhyStack} entry
 * @param {boolean} isManaged
 */
function fateOf(entry, isManaged) {
    const { live_bytes, live_count, lost_bytes, held_bytes, cycle, lost_owner, held_by } = entry;
    const noun = isManaged ? "object" : "block";
    // A runtime has a few objects of its own that need no root.
    const unknown_bytes = isManaged && entry.unknown_bytes <= held_bytes ? 0 : entry.unknown_bytes;
    const unheld = lost_bytes || unknown_bytes;
    const fate = lost_bytes
        ? badge("Lost", "danger")
        : unknown_bytes
          ? badge("Unknown", "warning")
          : badge("Held", "info");
    const part = unheld && size(unheld) !== size(live_bytes) ? `${size(unheld)} of ` : "";
    return h(
        "div",
        { class: "fate" },
        h("p", { class: "row" }, fate, `${part}${size(live_bytes)} in ${plural(live_count, noun)}`),
        stack(entry, 1),
        cycle && [
            h("p", null, `In ${plural(cycle.count, "cycle")}, made of`),
            h(
                "ol",
                { class: "block-path" },
                cycle.members.map(({ blocks }) => stepItem(blocks)),
            ),
        ],
        lost_owner && [
            h("p", null, "Reached only from other lost blocks, mostly"),
            h("ol", { class: "block-path" }, stepItem(lost_owner)),
        ],
        held_by
            .filter(({ bytes }) => bytes >= live_bytes / 100)
            .slice(0, HOLDERS_SHOWN)
            .map((holder) => pathOf(holder, noun)),
    );
}

/** @param {Lh.WhyReply} why */
function conclusion({ selected, stacks, kind }) {
    if (!selected?.live_bytes)
        return `The scan found none of this finding’s ${kind === "managed" ? "objects" : "blocks"}.`;
    const { live_bytes, lost_bytes, held_bytes } = selected;
    const of = (/** @type {number} */ bytes) =>
        size(bytes) === size(live_bytes)
            ? `All ${size(bytes)}`
            : `${size(bytes)} of ${size(live_bytes)}`;
    const [holder] = stacks.flatMap(({ held_by }) => held_by).sort((a, b) => b.bytes - a.bytes);
    if (lost_bytes > held_bytes)
        return `${of(lost_bytes)} is lost: the program can no longer reach it.`;
    if (!holder && kind === "managed") return "The runtime reports no root for them.";
    if (!holder) return "No holder was found, but some memory could not be read.";
    return [
        `${of(held_bytes)} is still held, chiefly by `,
        h("b", { class: "mono" }, holder.root),
        ".",
    ];
}

/**
 * @param {Lh.WhyReply} why
 * @param {string} when it was scanned, and by whom
 */
export function holding(why, when) {
    const more = why.stacks_total - Math.min(why.stacks.length, STACKS_SHOWN);
    const remarks = [
        `Pid ${why.pid} on ${why.node} was scanned ${when}, with a pause of ${pause(why.pause_us ?? 0)}.`,
        why.mode === "sampled" && "The figures are estimated from samples.",
        why.partial && "Some of the heap could not be read.",
        more > 0 && `It has ${plural(more, why.kind === "managed" ? "more type" : "more stack")}.`,
    ];
    return h(
        "div",
        { class: "stacked" },
        h("p", { class: "lead" }, conclusion(why)),
        why.stacks.slice(0, STACKS_SHOWN).map((entry) => fateOf(entry, why.kind === "managed")),
        h("p", { class: "muted" }, remarks.filter(Boolean).join(" ")),
        notes(why.notes),
    );
}
