// The frame around every view.

import { command } from "./components/layout.js";
import { empty, failure } from "./components/states.js";
import { fill, h } from "./lib/dom.js";
import { startRouter, stopRouter } from "./router.js";
import { sections } from "./routes.js";
import { loadSession, logOut } from "./session.js";
import { themeSwitch } from "./theme.js";

const main = h("main", { tabindex: -1 });
const warning = h("div", { class: "warning-bar" });
const user = h("span", { class: "user" });
const links = sections.map(({ path, title }) => h("a", { href: path }, title));

/** @param {Node | null} trouble */
function warn(trouble) {
    if (warning.textContent !== (trouble?.textContent ?? "")) fill(warning, trouble);
}

async function leave() {
    try {
        await logOut();
    } catch (error) {
        warn(failure(error, leave));
        return;
    }
    stopRouter();
    document.title = "Logged out · leakhound";
    const farewell = empty("You are logged out", "To log in again, run", command("leakhound web"));
    fill(document.body, h("main", null, farewell));
}

/** @param {AbortSignal} signal */
async function prepare(signal) {
    const current = links.findLast((link) => location.pathname.startsWith(link.pathname));
    for (const link of links)
        link.setAttribute("aria-current", link === current ? "page" : "false");
    const { name, role } = await loadSession(signal);
    fill(user, name, name !== role && h("span", { class: "muted" }, ` · ${role}`));
}

fill(
    document.body,
    h("button", { type: "button", class: "skip", onclick: () => main.focus() }, "Skip to content"),
    h(
        "header",
        { class: "top-bar" },
        h("span", { class: "brand" }, h("img", { src: "/assets/icon.svg", alt: "" }), "leakhound"),
        h("nav", { "aria-label": "Sections" }, links),
        user,
        themeSwitch(),
        h("button", { type: "button", class: "quiet", onclick: leave }, "Log out"),
    ),
    warning,
    main,
);
startRouter({ main, prepare, warn });
