import { fill, h } from "../lib/dom.js";
import { button } from "./fields.js";
import { failure } from "./states.js";

/**
 * Shows a form over the page. If `submit` throws, the form stays open and shows why.
 * @param {{title: string, body: import("../lib/dom.js").Child, confirm: string,
 *     submit?: (form: FormData) => unknown}} parts
 * @returns {Promise<boolean>} whether it was submitted
 */
export function ask({ title, body, confirm, submit }) {
    const trouble = h("div");
    const accept = h("button", { type: "submit", class: "primary" }, confirm);
    const cancel = button("Cancel", () => dialog.close());
    const form = h(
        "form",
        { class: "stacked" },
        h("h2", null, title),
        body,
        trouble,
        h("footer", { class: "row" }, cancel, accept),
    );
    const dialog = h("dialog", { "aria-label": title }, form);
    const close = () => dialog.close();
    let isDone = false;
    /** @type {Promise<void>} */
    let submitting = Promise.resolve();

    const attempt = async () => {
        accept.disabled = true;
        try {
            await submit?.(new FormData(form));
            isDone = true;
            close();
        } catch (error) {
            fill(trouble, failure(error));
            accept.disabled = false;
            accept.focus();
        }
    };
    form.addEventListener("submit", (event) => {
        event.preventDefault();
        submitting = attempt();
    });
    addEventListener("popstate", close);
    document.body.append(dialog);
    dialog.showModal();
    return new Promise((resolve) => {
        dialog.addEventListener("close", async () => {
            removeEventListener("popstate", close);
            dialog.remove();
            // To close the form does not call back a request that is on its way.
            await submitting;
            resolve(isDone);
        });
    });
}
