// The methods that allocate managed types. Data only.

import { h } from "../lib/dom.js";
import { count, duration, share, size } from "../lib/format.js";
import { card, notes } from "./layout.js";
import { stack } from "./stack.js";

/**
 * @param {Lh.Allocator} allocator
 * @param {number} typeBytes
 */
function method(allocator, typeBytes) {
    const name = allocator.frames[allocator.blame]?.function ?? "(code with no name)";
    return h(
        "details",
        null,
        h(
            "summary",
            null,
            `${share(allocator.allocated_bytes / Math.max(typeBytes, 1))} `,
            h("span", { class: "mono" }, name),
        ),
        stack(allocator),
    );
}

/** @param {Lh.TypeAllocations} allocated */
function typeSection({ type, allocated_bytes, allocators }) {
    return h(
        "div",
        null,
        h("h3", null, `About ${size(allocated_bytes)} of `, h("span", { class: "mono" }, type)),
        allocators.map((allocator) => method(allocator, allocated_bytes)),
    );
}

/**
 * @param {Lh.Allocations | null} allocations
 * @param {string | null} [hunt] that saw them
 */
export function allocatorsCard(allocations, hunt) {
    if (!allocations?.types.length) return null;
    const { types, recorded_ms, lost_events } = allocations;
    const source = `In ${duration(recorded_ms)} of recording${hunt ? ` by hunt ${hunt}` : ""}`;
    const loss = `The runtime dropped ${count(lost_events)} events, so bytes or names are missing.`;
    return card(
        { title: "Who allocates", hint: `${source}. Allocation, not survival: garbage counts too` },
        notes(lost_events ? [loss] : []),
        h("div", { class: "stacked" }, types.map(typeSection)),
    );
}
