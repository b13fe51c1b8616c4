// A report's flame graph and largest stacks: of what is live, or of what changed.

import { card, facts } from "../components/layout.js";
import { diffTable, topTable } from "../components/stack_tables.js";
import { empty } from "../components/states.js";
import { flameGraph } from "../flame/graph.js";
import { count, plural, size, sizeChange, time } from "../lib/format.js";

/** @type {Record<Lh.FlameReply["kind"], string>} */
const KINDS = { heap: "heap", mmap: "mappings", thread: "thread stacks", managed: "managed heap" };

/** @param {number | null} bytes */
const sampling = (bytes) =>
    bytes && (bytes === 1 ? "exact" : `estimated from a sample every ${size(bytes)}`);

/** @param {(string | number | false | null)[]} parts */
const hintOf = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {Lh.TopReply | Lh.DiffReply} reply */
const extent = ({ truncated, stacks, stacks_total }) =>
    truncated && `${count(stacks.length)} of ${plural(stacks_total, "stack")}`;

/**
 * @param {Lh.TopReply} top
 * @param {Lh.FlameReply | null} flame
 */
export function liveCards(top, flame) {
    const title = `Live ${KINDS[top.kind ?? "heap"]}${top.final ? " at exit" : ""}`;
    if (!top.stacks.length) return card({ title }, empty("Nothing that is live was sampled"));
    const hint = hintOf(
        `${size(top.live_bytes)} in ${plural(top.processes, "process")}`,
        top.final ? "never freed, which alone does not make a leak" : `as of ${time(top.time)}`,
        sampling(top.sample_bytes),
    );
    return [
        card({ title, hint }, flame?.bytes[0] ? flameGraph(flame) : null),
        card({ title: "Largest stacks", hint: extent(top), flush: true }, topTable(top)),
    ];
}

/**
 * @param {Lh.DiffReply} diff
 * @param {Lh.FlameReply | null} flame
 */
export function changeCards(diff, flame) {
    const { from_version: from, to_version: to } = diff;
    const figures = facts([
        ["Change", sizeChange(diff.delta_bytes), diff.within_noise && "within sampling noise"],
        ["Before", size(diff.before_bytes), from && `the mean process of ${from.version}`],
        ["After", size(diff.after_bytes), to && `the mean process of ${to.version}`],
    ]);
    const title = `Change in the ${KINDS[diff.kind ?? "heap"]}`;
    if (!diff.stacks.length) return [figures, card({ title }, empty("No stack changed"))];
    return [
        figures,
        flame?.bytes[0]
            ? card(
                  {
                      title,
                      hint: hintOf(plural(diff.processes, "process"), sampling(flame.sample_bytes)),
                  },
                  flameGraph(flame),
              )
            : null,
        card({ title: "Largest changes", hint: extent(diff), flush: true }, diffTable(diff)),
    ];
}
