// What `leaks` says of a scope.

import { get } from "../../api.js";
import { findingList } from "../../components/finding_list.js";
import { card } from "../../components/layout.js";
import { empty, later } from "../../components/states.js";
import { SECOND_MS, duration, plural } from "../../lib/format.js";

const MOST_FINDINGS = 8;

/** @param {Lh.LeaksReply} reply */
function nothingFound({ processes, ask_again_seconds: wait }) {
    if (!processes)
        return empty("No snapshots to judge", "A process gives them once it is sampled.");
    if (wait === null) return empty("No leak found", `Judged on ${plural(processes, "process")}.`);
    return empty("Too early to tell", `Ask again in ${duration(wait * SECOND_MS)}.`);
}

/**
 * @param {import("../../lib/scope.js").Scope} scope
 * @param {AbortSignal} signal
 */
export function findingsCard(scope, signal) {
    const list = later(signal, async () => {
        const reply = await get("leaks", { ...scope, limit: MOST_FINDINGS }, signal);
        const grows = reply.findings.some(({ verdict }) => verdict !== "level");
        return [!grows && nothingFound(reply), findingList(reply, scope)];
    });
    return card({ title: "Findings", flush: true }, list);
}
