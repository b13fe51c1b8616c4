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
    { path: "/services/:name", load: () => import("./views/service.js") },
    { path: "/nodes/:name", load: () => import("./views/node.js") },
    { path: "/nodes/:name/:pid", load: () => import("./views/process.js") },
    { path: "/hunts", load: () => import("./views/hunts.js") },
    { path: "/hunts/:id", load: () => import("./views/hunt.js") },
    { path: "/schedules", load: () => import("./views/schedules.js") },
    { path: "/reports", load: () => import("./views/reports.js") },
    { path: "/reports/:id", load: () => import("./views/report.js") },
];

/** The navigation bar. A path belongs to the last section that it starts with. */
export const sections = [
    { path: "/", title: "Fleet" },
    { path: "/hunts", title: "Hunts" },
    { path: "/schedules", title: "Schedules" },
    { path: "/reports", title: "Reports" },
];
