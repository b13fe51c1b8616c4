import assert from "node:assert/strict";

export default {
    async "a hunt is started after a mistake, followed, stopped and listed"({
        page,
        open,
        api,
        expect,
        demoLeak,
    }) {
        expect(/status of 400/);
        await demoLeak();
        await open("/services/shop?tab=processes");
        await page.getByRole("button", { name: "Start a hunt" }).click();
        const form = page.getByRole("dialog");
        await form.getByLabel("Give up after").fill("a while");
        await form.getByRole("button", { name: "Start" }).click();
        await form.getByRole("alert").getByText("a while").waitFor();
        await form.getByLabel("Give up after").fill("1h");
        await form.getByLabel("Nodes to sample").fill("100%");
        await form.getByRole("button", { name: "Start" }).click();
        await page.waitForURL(/\/hunts\/\w+$/);
        const [hunt] = (await api("hunt/list")).hunts;
        assert.equal(hunt.select.service, "shop");
        assert.equal(Date.parse(hunt.until) - Date.parse(hunt.started), 3600_000);

        await page.getByRole("table", { name: "Processes of the hunt" }).waitFor();
        await page.getByRole("button", { name: "Stop the hunt" }).click();
        await form.getByRole("button", { name: "Stop" }).click();
        await page.locator("h1", { hasText: "Stopped" }).waitFor();
        const { progress } = await api(`hunt/watch?id=${hunt.id}`);
        assert.equal(await page.getByRole("log").locator("p").count(), progress.length);
        assert.equal(await page.getByRole("button", { name: "Stop the hunt" }).count(), 0);

        await page.getByRole("link", { name: "Hunts" }).first().click();
        await page.getByRole("row", { name: `${hunt.id} · shop Stopped` }).waitFor();

        // The demo has no .NET, so this report gets what a managed hunt's has.
        const report = await api(`hunt/report?id=${hunt.id}`);
        const frames = ["System.Array.Resize", "Shop.Cache.<Add>b__0"].map((name) => ({
            function: name,
        }));
        const allocators = [{ frames, blame: 1, cut: false, allocated_bytes: 3072, ticks: 3 }];
        const types = [{ type: "System.Byte[]", allocated_bytes: 4096, allocators }];
        report.allocations = { types, recorded_ms: 8000, lost_events: 0 };
        await page.route("**/hunt/report*", (route) => route.fulfill({ json: report }), {
            times: 1,
        });
        await open(`/hunts/${hunt.id}`);
        const card = page.getByRole("region", { name: "Who allocates" });
        await card.getByText("not survival").waitFor();
        await card.getByText("75% Shop.Cache.<Add>b__0").click();
        await card.getByText("System.Array.Resize").waitFor();
    },
};
