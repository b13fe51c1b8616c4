import { SECOND_MS } from "../lib/format.js";
import { ask } from "./dialog.js";
import { button, field } from "./fields.js";

const THANKS_MS = 2 * SECOND_MS;

/** Copies the view's address, which holds no credentials. */
export function copyLinkButton() {
    const control = button("Copy link", async () => {
        try {
            await navigator.clipboard.writeText(location.href);
        } catch {
            const onfocus = (/** @type {{target: HTMLInputElement}} */ { target }) =>
                target.select();
            const body = field("The browser keeps the clipboard closed, so copy this", {
                value: location.href,
                readonly: true,
                onfocus,
            });
            await ask({ title: "Copy the link", body, confirm: "Done" });
            return;
        }
        control.textContent = "Copied";
        setTimeout(() => (control.textContent = "Copy link"), THANKS_MS);
    });
    control.setAttribute("aria-live", "polite");
    return control;
}
