// The frame around the views: addresses, the keyboard, themes and trouble.

import assert from "node:assert/strict";
import { findingOf } from "../demo.js";
import { HOSTILE } from "../fleets.js";

const focused = (page) => page.evaluate(() => document.activeElement.textContent);

async function tabTo(page, text) {
    for (let presses = 0; presses < 40; presses++) {
        await page.keyboard.press("Tab");
        if ((await focused(page)) === text) return;
    }
    assert.fail(`Tab never reaches '${text}'`);
}

export default {
    async "the keyboard alone opens a finding, reads its chart and comes back"({
        page,
        open,
        api,
        settled,
    }) {
        await findingOf(api, HOSTILE.service);
        await open("/");
        await page.getByRole("button", { name: "Skip to content" }).press("Enter");
        await tabTo(page, HOSTILE.file);
        assert.equal(
            await page.evaluate(() => getComputedStyle(document.activeElement).outlineStyle),
            "solid",
        );
        await page.keyboard.press("Enter");
        await page.locator("h1:focus", { hasText: "leaks" }).waitFor();
        await settled();
        await tabTo(page, "Mute…");
        await page.keyboard.press("Enter");
        await page.locator("dialog input:focus").waitFor();
        await page.keyboard.press("Escape");
        assert.equal(await focused(page), "Mute…");
        await page.getByRole("group", { name: /bytes by node/ }).press("End");
        await page.locator(".chart-tip", { hasText: /Mean of 12 growing nodes.*MiB/ }).waitFor();
        await page.goBack();
        await page.locator("h1:focus", { hasText: "Fleet" }).waitFor();
        assert.equal(await page.title(), "Fleet · leakhound");
    },

    async "the theme follows the system until it is switched"({ page, open, load }) {
        await open("/no/such/view");
        await page.getByText("There is no such page").waitFor();
        await page.emulateMedia({ colorScheme: "dark" });
        await page.getByRole("button", { name: "Dark theme", pressed: true }).click();
        await load("/no/such/view");
        await page.locator("html[data-theme=light]").waitFor();
        await page.getByRole("button", { name: "Dark theme", pressed: false }).click();
        await page.emulateMedia({ colorScheme: "light" });
        await page.locator("html[data-theme=light]").waitFor();
    },

    async "a server that is away and an ended session each say what to do"({ page, open, expect }) {
        expect(/ERR_CONNECTION_REFUSED|status of 401/);
        await open("/");
        await page.route("**/api/**", (route) => route.abort("connectionrefused"));
        await page.getByRole("link", { name: "Fleet" }).click();
        await page.getByRole("alert").getByText("leakhound status").waitFor();
        await page.unrouteAll();
        await page.getByRole("button", { name: "Try again" }).click();
        await page.getByRole("table", { name: "Nodes" }).waitFor();
        const cookies = await page.context().cookies();
        await page.context().clearCookies();
        try {
            await page.getByRole("link", { name: "Fleet" }).click();
            await page.getByRole("alert").getByText("leakhound web").first().waitFor();
        } finally {
            await page.context().addCookies(cookies);
        }
    },

    async "logging out ends the session, and a new link begins another"({
        page,
        open,
        load,
        api,
        newLink,
    }) {
        await open("/no/such/view");
        await page.getByRole("button", { name: "Log out" }).click();
        await page.getByText("You are logged out").waitFor();
        await assert.rejects(api("status"), /unauthenticated/);
        await load(newLink());
        await page.getByRole("heading", { name: "Fleet" }).waitFor();
    },
};
