// The address of each view. A name is always one escaped segment, so it cannot lead elsewhere.

/**
 * A browser resolves "." and ".." even when they are escaped, so dots alone get a prefix. It is a
 * character that encodeURIComponent never leaves bare.
 * @param {string | number} name
 */
function segment(name) {
    const text = String(name);
    return /^\.{0,2}$/.test(text) ? `=${text}` : encodeURIComponent(text);
}

/**
 * @param {string} text a segment of a path
 * @throws {URIError}
 */
export function nameOfSegment(text) {
    return /^=\.{0,2}$/.test(text) ? text.slice(1) : decodeURIComponent(text);
}

/** @param {string} id */
export const findingPath = (id) => `/findings/${segment(id)}`;

/** @param {string} name */
export const servicePath = (name) => `/services/${segment(name)}`;

/** @param {string} name */
export const nodePath = (name) => `/nodes/${segment(name)}`;

/**
 * @param {string} node
 * @param {number} pid
 */
export const processPath = (node, pid) => `${nodePath(node)}/${segment(pid)}`;

/** @param {string | number} id */
export const huntPath = (id) => `/hunts/${segment(id)}`;

/** @param {string | number} id */
export const reportPath = (id) => `/reports/${segment(id)}`;

/**
 * Leaves out what is null, undefined or "". An array repeats its key.
 * @param {string} path
 * @param {Record<string, unknown>} parameters
 */
export function withQuery(path, parameters) {
    const query = new URLSearchParams();
    for (const [key, values] of Object.entries(parameters))
        for (const value of [values].flat())
            if ((value ?? "") !== "") query.append(key, String(value));
    const text = query.toString();
    return text ? `${path}?${text}` : path;
}
