// All that `leakhound show` says below the verdict. It asks the server nothing.

import { allocatorsCard } from "../../components/allocators.js";
import { card, notes } from "../../components/layout.js";
import { stack } from "../../components/stack.js";
import { h } from "../../lib/dom.js";
import { isType } from "../../lib/finding_words.js";
import { count } from "../../lib/format.js";
import { agesCard, neighboursCard } from "./breakdown.js";
import { forecastCard } from "./forecast.js";
import { growthCard, nodesCard } from "./growth.js";

/** Frames beyond the blamed one that are shown before the whole stack is asked for. */
const FRAMES_SHOWN = 12;

/** @param {...(Node | false | null)} cards */
const pile = (...cards) => cards.some(Boolean) && h("div", { class: "pile" }, cards);

/** @param {Lh.Finding} finding */
function stackCard(finding) {
    if (isType(finding))
        return card({ title: "Type", hint: "Its live objects are counted" }, stack(finding));
    const merged =
        finding.stacks > 1
            ? `The heaviest of ${count(finding.stacks)} merged, innermost first`
            : "Innermost first";
    const isLong = finding.frames.length > FRAMES_SHOWN + 4;
    const whole = h(
        "details",
        { class: "whole-stack" },
        h("summary", null, `All ${finding.frames.length} frames`),
        stack(finding),
    );
    return card(
        { title: "Stack", hint: `${merged}; look first at the marked line` },
        isLong ? [whole, stack(finding, FRAMES_SHOWN)] : stack(finding),
    );
}

/** @param {Lh.Finding} finding */
function reasonsCard({ evidence, caveats, verdict }) {
    if (!evidence.length && !caveats.length) return null;
    return card(
        { title: "Evidence" },
        h("div", { class: "reasons" }, notes(evidence)),
        caveats.length > 0 &&
            h(
                "div",
                { class: "callout caution reasons" },
                h("h3", null, verdict === "suspect" ? "What would settle it" : "Caveats"),
                notes(caveats),
            ),
    );
}

/**
 * @param {Lh.ShowReply} reply
 * @param {AbortSignal} [signal]
 * @param {{picker?: Node, holders?: Node | null, view?: import("../../router.js").View}} [live]
 *     the parts that need a server
 */
export function evidence(reply, signal, { picker, holders, view } = {}) {
    const { finding, timeline } = reply;
    const ages = agesCard(reply);
    // A type is not called by anything.
    const neighbours = !isType(finding) && neighboursCard(reply);
    return h(
        "div",
        { class: "stacked" },
        h(
            "div",
            { class: "charts" },
            growthCard(reply, signal, picker),
            forecastCard(reply, signal),
        ),
        notes(reply.notes),
        h(
            "div",
            { class: "columns" },
            pile(stackCard(finding), ages && neighbours),
            pile(reasonsCard(finding), ages),
        ),
        !ages && neighbours,
        allocatorsCard(reply.allocations, reply.allocations_hunt_id),
        holders,
        timeline.nodes.length > 0 && nodesCard(reply, view),
    );
}
