import assert from "node:assert/strict";
import { findingOf } from "../demo.js";
import { HOSTILE } from "../fleets.js";

const firstColumn = (page) =>
    page.getByRole("table", { name: "Nodes" }).locator("td:first-child").allTextContents();

export default {
    async "the order, the page and the filter of nodes are in the address"({ page, open }) {
        await open("/");
        const nodes = page.getByRole("region", { name: "Nodes" });
        await nodes.getByRole("searchbox").fill("web-");
        await nodes.getByRole("button", { name: "Node" }).dblclick();
        await open(page.url());
        assert.deepEqual((await firstColumn(page)).slice(0, 2), ["web-10", "web-9"]);
        await nodes.getByRole("searchbox").fill("");
        await nodes.getByRole("button", { name: "Next" }).click();
        assert.equal(new URL(page.url()).search, "?nodes_sort=-Node&nodes_page=2");
        assert.deepEqual((await firstColumn(page)).slice(-2), [HOSTILE.node, ".."]);
    },

    async "hostile names stay text, and their links lead to their own views"({
        page,
        open,
        api,
        settled,
    }) {
        const { id } = await findingOf(api, HOSTILE.service);
        const injected = () =>
            page
                .locator(
                    "main :is(img, script, iframe, [onload], a:not([href^='/']), a[href^='//'])",
                )
                .count();
        await open("/?nodes_sort=Node");
        assert.equal(await injected(), 0);
        await page.getByRole("link", { name: HOSTILE.file }).click();
        await page.waitForURL(`/findings/${id}`);
        await page.getByRole("table", { name: "Nodes" }).waitFor();
        const text = await page.locator("main").textContent();
        for (const name of [HOSTILE.service, HOSTILE.version, HOSTILE.file])
            assert.ok(text.includes(name), name);
        assert.equal(await page.getByTitle(HOSTILE.function).first().count(), 1);
        assert.equal(await page.title(), `${HOSTILE.file} in ${HOSTILE.service} · leakhound`);
        assert.equal(await injected(), 0);
        for (const name of [HOSTILE.service, HOSTILE.node, ".."]) {
            await open("/?nodes_sort=Node");
            await page.getByRole("link", { name, exact: true }).click();
            if (name === HOSTILE.service) await page.reload();
            await page.getByRole("heading", { level: 1, name }).waitFor();
            await settled();
            assert.equal(await injected(), 0);
        }
    },

    async "an empty fleet says how to join a node"({ page, open, api }) {
        const json = { ...(await api("status")), nodes_total: 0, last_snapshot: null };
        await page.route("**/api/v1/status", (route) => route.fulfill({ json }));
        await open("/");
        await page.getByText("leakhound token").waitFor();
    },
};
