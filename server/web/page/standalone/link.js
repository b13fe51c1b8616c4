// Stands in for lib/link.js in a self-contained report, which can link only to its own parts.

import { h } from "../lib/dom.js";

/** @type {typeof import("../lib/link.js").link} */
export const link = (path, ...children) =>
    path.startsWith("#") ? h("a", { href: path }, ...children) : h("span", null, ...children);
