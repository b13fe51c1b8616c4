// The fields of a form that say where to look, and the request that a form stands for.

import { get } from "../api.js";
import { fill, h } from "../lib/dom.js";
import { field } from "../components/fields.js";

/** @typedef {import("../lib/scope.js").Scope} Scope */

/** @param {AbortSignal} signal */
function serviceNames(signal) {
    const list = h("datalist", { id: "service-names" });
    get("services", { limit: 200 }, signal).then(
        ({ services }) =>
            fill(
                list,
                services.map(({ service }) => h("option", { value: service })),
            ),
        // They are only suggestions: a name can still be typed.
        () => list.remove(),
    );
    return list;
}

/**
 * @param {Scope} scope what they hold at first
 * @param {string} anyService what an empty service means
 * @param {AbortSignal} signal
 */
export function scopeFields({ service, node, version, label = [], pid }, anyService, signal) {
    const names = serviceNames(signal);
    const narrower = h(
        "div",
        { class: "field-pairs" },
        field("Node", { name: "node", value: node }),
        field("Version", { name: "version", value: version }),
        field("Labels", {
            name: "label",
            value: label.join(", "),
            placeholder: "env=prod, zone=a",
        }),
        field("Pid", { name: "pid", value: pid, inputmode: "numeric" }),
    );
    return [
        field("Service", { name: "service", value: service, list: names.id }, anyService),
        names,
        h(
            "details",
            { open: Boolean(node || version || pid || label.length) },
            h("summary", null, "Only some nodes or processes"),
            narrower,
        ),
    ];
}

/**
 * What was filled in, as typed: the server reads it, and says what is wrong.
 * @param {FormData} form
 * @returns {Record<string, string | string[]>}
 */
export function bodyOf(form) {
    const filled = [...form].map(([name, value]) => [name, String(value).trim()]);
    const body = Object.fromEntries(filled.filter(([, text]) => text));
    if (body.label) body.label = body.label.split(/\s*,\s*/).filter(Boolean);
    return body;
}
