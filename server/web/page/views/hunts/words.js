// A hunt's state, in the words of `leakhound hunt`.

import { badge } from "../../components/badge.js";
import { plural } from "../../lib/format.js";

/** @typedef {[string, import("../../components/badge.js").Tone]} Label */

/** @type {Record<Lh.Hunt["state"] | NonNullable<Lh.Hunt["ending"]>, Label>} */
const STATES = {
    choosing: ["Reading counters", "info"],
    sampling: ["Sampling", "info"],
    ending: ["Putting back", "info"],
    ended: ["Ended", "neutral"],
    firm: ["Leak named", "danger"],
    time_up: ["Time up", "neutral"],
    stopped: ["Stopped", "neutral"],
    halted: ["Halted", "warning"],
    no_growth: ["No growth", "good"],
    no_process: ["No process", "warning"],
};

/** @param {Lh.Hunt} hunt */
export const huntBadge = ({ state, ending }) =>
    badge(...STATES[state === "ended" && ending ? ending : state]);

/** @param {Lh.Hunt} hunt */
export function foundInWords({ leaks, suspects }) {
    const parts = [leaks && plural(leaks, "leak"), suspects && plural(suspects, "suspect")];
    return parts.filter(Boolean).join(", ");
}

/** @param {Lh.Hunt} hunt */
export function elapsedMs({ started, ended }) {
    return Math.max((ended ? Date.parse(ended) : Date.now()) - Date.parse(started), 0);
}
