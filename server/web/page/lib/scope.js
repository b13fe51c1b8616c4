// A selection, as the API's parameters and in words.

/**
 * @typedef {object} Scope
 * @property {string | null} [service]
 * @property {string | null} [version]
 * @property {string | null} [node]
 * @property {string | number | null} [pid]
 * @property {string[]} [label]
 * @property {string | null} [since]
 * @property {string | null} [until]
 */

/**
 * @param {Lh.Selection | null} select
 * @returns {Scope}
 */
export function scopeOf(select) {
    if (!select) return {};
    const { service, version, node, pid, labels } = select;
    return { service, version, node, pid, label: labels };
}

/**
 * @param {URLSearchParams} query of a view's address
 * @returns {Scope}
 */
export function scopeOfQuery(query) {
    const keys = ["service", "version", "node", "pid", "since", "until"];
    const single = Object.fromEntries(keys.map((key) => [key, query.get(key)]));
    return { ...single, label: query.getAll("label") };
}

/** @param {Scope} scope */
export function scopeInWords({ service, version, node, label = [], pid }) {
    const parts = [
        service && `service ${service}`,
        version && `version ${version}`,
        node && `node ${node}`,
        ...label.map((pair) => `label ${pair}`),
        pid && `pid ${pid}`,
    ];
    return parts.filter(Boolean).join(", ") || "every service";
}
