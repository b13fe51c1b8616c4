import { h } from "./dom.js";

/**
 * A link to another view. A self-contained report has no other views, and replaces this module.
 * @param {string} path from paths.js
 * @param {...import("./dom.js").Child} children
 * @returns {HTMLElement}
 */
export function link(path, ...children) {
    return h("a", { href: path }, ...children);
}
