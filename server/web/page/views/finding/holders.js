// Who holds a finding's blocks: the latest answer of `why`, and for an operator, a way to ask.

import { get, post } from "../../api.js";
import { ask } from "../../components/dialog.js";
import { button } from "../../components/fields.js";
import { card, notes } from "../../components/layout.js";
import { failure, later, loading } from "../../components/states.js";
import { fill, h } from "../../lib/dom.js";
import { SECOND_MS, ago, size } from "../../lib/format.js";
import { isOperator } from "../../session.js";
import { holding, pause } from "./holding.js";

const LONGEST_PAUSE_MS = 2 * SECOND_MS;

/** @param {Lh.WhyPlanReply} reply */
function confirmPause({ target, plan, notes: remarks }) {
    const limit = pause(1000 * LONGEST_PAUSE_MS);
    const [purpose, afterwards] =
        target.kind === "managed"
            ? [
                  ` while .NET writes its heap graph, into about ${size(plan.bytes)} of its own memory. That cannot be broken off.`,
                  "It runs on while the graph is read. Only names and sizes leave the node.",
              ]
            : [
                  ` to copy ${size(plan.bytes)}, and gives up if that takes over ${limit}.`,
                  "It runs on while the copy is scanned. The copy does not leave the node.",
              ];
    return ask({
        title: "Pause a process?",
        body: [
            h(
                "p",
                null,
                `This stops ${target.service} (pid ${target.pid} on ${target.node}) for `,
                h("b", null, `about ${pause(plan.pause_us)}`),
                purpose,
            ),
            h("p", { class: "muted" }, afterwards),
            notes(remarks),
        ],
        confirm: "Pause and scan",
    });
}

/**
 * @param {Lh.Finding} finding
 * @param {import("../../lib/scope.js").Scope} scope from which the process is picked
 * @param {AbortSignal} signal
 */
export function holdersCard({ id, kind }, scope, signal) {
    if (kind !== "heap" && kind !== "managed") return null;
    const question =
        kind === "managed"
            ? "what roots these objects"
            : "whether these blocks are lost or what still points to them";
    const progress = h("div");
    const answer = h("div");
    let isBusy = false;

    const scan = async () => {
        const query = {
            ...scope,
            since: undefined,
            until: undefined,
            id,
            max_pause_ms: LONGEST_PAUSE_MS,
        };
        fill(progress, loading("Measuring how long the pause would be…"));
        const planned = await post("why/plan", query, signal);
        fill(progress);
        if (!(await confirmPause(planned))) return;
        fill(progress, loading("Scanning the heap. A large one takes minutes."));
        const { node, pid } = planned.target;
        fill(answer, holding(await post("why", { ...query, node, pid }, signal), "just now"));
        fill(progress);
    };
    const start = async () => {
        if (isBusy) return;
        isBusy = true;
        await scan().catch((error) => signal.aborted || fill(progress, failure(error)));
        isBusy = false;
    };
    const loadLast = async () => {
        const { why, time, user } = await get("why/last", { id }, signal);
        if (why) return holding(why, `${ago(time)} by ${user}`);
        const who = isOperator() ? "A scan" : "An operator can run a scan, which";
        return h(
            "p",
            { class: "muted" },
            `Nobody has looked yet. ${who} pauses one process briefly, and tells ${question}.`,
        );
    };
    return card(
        {
            title: "Who holds it",
            hint: kind === "heap" && "The line that allocates is often not the bug",
            actions: isOperator() && button("Scan a process…", start),
        },
        h(
            "div",
            { class: "stacked", "aria-live": "polite" },
            progress,
            fill(answer, later(signal, loadLast)),
        ),
    );
}
