// Light or dark. The page follows the system until the switch is set against it.

import { h, svg } from "./lib/dom.js";

const KEY = "leakhound-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const systemTheme = () => (systemIsDark.matches ? "dark" : "light");

/** A browser may refuse storage, and then the choice lasts as long as the page. */
function storage() {
    try {
        return localStorage;
    } catch {
        return null;
    }
}

/** Applies the theme, and returns its switch. */
export function themeSwitch() {
    let chosen = storage()?.getItem(KEY);
    const isDark = () => (chosen ?? systemTheme()) === "dark";
    const control = h(
        "button",
        { type: "button", class: "quiet", "aria-label": "Dark theme", title: "Light or dark" },
        svg(
            "svg",
            { viewBox: "0 0 16 16", width: 16, height: 16, "aria-hidden": true },
            svg("circle", { cx: 8, cy: 8, r: 6.5, fill: "none", stroke: "currentColor" }),
            svg("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13z", fill: "currentColor" }),
        ),
    );
    const apply = () => {
        document.documentElement.dataset.theme = isDark() ? "dark" : "light";
        control.setAttribute("aria-pressed", String(isDark()));
        dispatchEvent(new Event("themechange"));
    };
    control.addEventListener("click", () => {
        const other = isDark() ? "light" : "dark";
        chosen = other === systemTheme() ? null : other;
        if (chosen) storage()?.setItem(KEY, chosen);
        else storage()?.removeItem(KEY);
        apply();
    });
    systemIsDark.addEventListener("change", apply);
    apply();
    return control;
}
