// The form that starts a hunt.

import { post } from "../../api.js";
import { ask } from "../../components/dialog.js";
import { button, choice, field } from "../../components/fields.js";
import { bodyOf, scopeFields } from "../scope_fields.js";
import { h } from "../../lib/dom.js";
import { huntPath } from "../../lib/paths.js";
import { navigate } from "../../router.js";
import { isOperator } from "../../session.js";

/** @typedef {import("../../lib/scope.js").Scope} Scope */
/** @typedef {import("../../router.js").View} View */

const KINDS = [
    ["heap", "Native"],
    ["managed", ".NET types (each snapshot pauses a process)"],
];

/** @param {FormData} form */
function queryOf(form) {
    const { nodes, ...rest } = bodyOf(form);
    const percent = /^([\d.]+) ?%$/.exec(String(nodes))?.[1];
    return percent ? { ...rest, share_of_nodes: Number(percent) / 100 } : { ...rest, nodes };
}

/**
 * @param {View} view
 * @param {Scope} scope
 */
async function askToStart(view, scope) {
    // With one key, sending the form again after a lost reply cannot start a second hunt.
    const key = `page-${crypto.randomUUID()}`;
    let id = "";
    const hasStarted = await ask({
        title: "Start a hunt",
        body: [
            h(
                "p",
                { class: "muted" },
                "It samples a few nodes, with no restart, until a leak is named. Then it puts " +
                    "every process back as it was.",
            ),
            ...scopeFields(scope, "If empty, the one whose counters grow most.", view.signal),
            choice("Memory", "kind", KINDS, "heap"),
            h(
                "div",
                { class: "field-pairs" },
                field("Nodes to sample", { name: "nodes", placeholder: "10%, from 5 to 50" }),
                field("Give up after", { name: "for_ms", placeholder: "6h" }),
                field("Snapshot every", { name: "every_ms", placeholder: "5m" }),
                field("Sample every", { name: "sample_bytes", placeholder: "64K" }),
            ),
        ],
        confirm: "Start",
        submit: async (form) => ({ id } = await post("hunt/start", { ...queryOf(form), key })),
    });
    if (hasStarted && !view.signal.aborted) navigate(huntPath(id));
}

/**
 * Nothing for a viewer.
 * @param {View} view
 * @param {Scope} [scope]
 * @param {"primary"} [look]
 */
export function huntButton(view, scope = {}, look) {
    return isOperator() && button("Start a hunt", () => askToStart(view, scope), look);
}
