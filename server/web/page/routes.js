// Every view, by its path. A view's code is fetched when it is first shown.

/**
 * @typedef {object} Route
 * @property {string} path in which `:name` stands for one segment
 * @property {() => Promise<{render: (view: import("./router.js").View) => Promise<Node>}>} load
 */

/** @type {Route[]} */
export const routes = [
    { path: "/", load: () => import("./views/fleet.js") },
    { path: "/findings/:id", load: () => import("./views/finding.js") },
];

/** The navigation bar. A path belongs to the last section that it starts with. */
export const sections = [{ path: "/", title: "Fleet" }];
