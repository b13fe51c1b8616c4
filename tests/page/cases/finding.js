import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { HOUR_MS, SECOND_MS, minute } from "../../../server/web/page/lib/format.js";
import { findingOf, until } from "../demo.js";
import { HOSTILE, leakingService } from "../fleets.js";

/** Long enough for the view to look for a stored verdict, if it is going to. */
const SLOW_SHOW_MS = 500;

export default {
    async "an operator acknowledges, reopens, mutes and unmutes"({ page, open, api }) {
        const { id } = await findingOf(api, HOSTILE.service);
        const press = (name) => page.getByRole("button", { name, exact: true }).click();
        const becomes = async (state) => {
            await page.locator(".page-header").getByText(state, { exact: true }).waitFor();
            assert.equal((await findingOf(api, HOSTILE.service)).state, state.toLowerCase());
        };
        await open(`/findings/${id}`);
        await press("Acknowledge");
        await becomes("Acknowledged");
        await press("Reopen");
        await becomes("Open");
        await press("Mute…");
        await page.getByLabel("Reason").fill("<i>upstream</i>");
        await press("Mute");
        await becomes("Muted");
        await page.getByRole("table", { name: "History" }).getByText("<i>upstream</i>").waitFor();
        await press("Unmute");
        await becomes("Open");
        // What someone else does shows by itself.
        await page.getByRole("heading", { level: 1 }).click();
        await api("findings/ack", { id });
        await becomes("Acknowledged");
        await api("findings/reopen", { id });
    },

    async "the link that is copied has the time range"({ page, open, api, settled }) {
        const { id } = await findingOf(api, HOSTILE.service);
        await open(`/findings/${id}`);
        const asked = page.waitForRequest(/\/show\?.*since=30d/);
        await page.getByLabel("Time range").selectOption("30d");
        await asked;
        await settled();
        await page.getByRole("button", { name: "Copy link" }).click();
        await until("the copy", () => page.evaluate(() => navigator.clipboard.readText()));
        const report = await page.request.get(
            await page.getByRole("link", { name: "Download" }).getAttribute("href"),
        );
        assert.match(await report.text(), new RegExp(`^<!doctype html>.*${id}`, "is"));
        assert.equal(
            await page.evaluate(() => navigator.clipboard.readText()),
            `${new URL(page.url()).origin}/findings/${id}?since=30d`,
        );

        const since = new Date(Date.now() - 30 * HOUR_MS).setSeconds(0, 0);
        await page.getByLabel("Time range").selectOption("custom");
        await page.getByLabel("From").fill(minute(since).replace(" ", "T"));
        await page.getByRole("button", { name: "Show", exact: true }).click();
        await page.getByRole("option", { name: "to now" }).waitFor({ state: "attached" });
        assert.equal(Date.parse(new URL(page.url()).searchParams.get("since")), since);
    },

    async "a finding that the server does not follow opens from its service"({ page, open }) {
        await open(`/services/${encodeURIComponent(HOSTILE.service)}`);
        await page.route("**/api/v1/show?*", async (route) => {
            await sleep(SLOW_SHOW_MS);
            await route.continue();
        });
        await page.getByRole("link", { name: "load_prices" }).click();
        await page.getByRole("heading", { name: "is level" }).waitFor();
    },

    async "a leak that a release has ended is told in the past, with no rate"({ page, open, api }) {
        const leaky = leakingService({
            service: "cart",
            nodes: ["web-1", "web-2", "web-3"],
            versions: ["1.0", "1.1"],
            frames: ["malloc", "add_item", "main"],
        });
        const snapshots = leaky
            .toString()
            .split("\n")
            .map((line) => JSON.parse(line));
        const [{ started }] = snapshots;
        const shift = (73 * HOUR_MS) / SECOND_MS;
        const lines = snapshots.flatMap((old) => [
            { ...old, started: old.started - shift, time: old.time - shift },
            { ...old, started, pid: 9000, version: "1.2", stacks: old.stacks.slice(0, 1) },
        ]);
        await api("import", Buffer.from(lines.map((line) => JSON.stringify(line)).join("\n")));
        const { findings } = await api("leaks?service=cart&since=7d");
        const { id } = findings.find(({ verdict }) => verdict !== "level");
        await open(`/findings/${id}?service=cart&since=7d`);
        assert.equal(await page.locator("h1").innerText(), "cart may have leaked in add_item");
        assert.equal(await page.getByText(/^(Growing|Rate on a node)$/).count(), 0);
    },

    async "a finding that does not exist leads back to the fleet"({ page, open, expect }) {
        expect(/status of 404/);
        await open("/findings/ffffff");
        await page.getByText("There is no finding ffffff").waitFor();
    },

    async "a viewer on a phone sees all, with no control that would be refused"({ api, phone }) {
        const { id } = await findingOf(api, HOSTILE.service);
        const { page, open } = phone;
        const width = () => page.evaluate(() => document.documentElement.scrollWidth);
        await open(`/findings/${id}`);
        await page.getByText("An operator can run a scan").waitFor();
        assert.deepEqual(await page.locator("main button:not(.table *)").allTextContents(), [
            "Copy link",
        ]);
        assert.equal(await width(), 375);
        await open("/");
        assert.equal(await width(), 375);
    },

    async "the demo's leak opens from the fleet, and a scan says who holds it"({
        page,
        open,
        demoLeak,
    }) {
        const { id } = await demoLeak();
        await open("/");
        await page.getByRole("link", { name: "start_basket" }).click();
        await page
            .getByRole("heading", { name: /^shop leaks .*\/h a node in start_basket$/ })
            .waitFor();
        assert.equal(new URL(page.url()).pathname, `/findings/${id}`);
        await page.locator(".stack .blamed", { hasText: /start_basket.*shop\.c:\d+/ }).waitFor();
        await page.getByRole("region", { name: "Live bytes by node" }).locator("canvas").waitFor();
        for (const name of ["By age", "Callers and callees"])
            await page.getByRole("region", { name }).waitFor();
        await page.getByRole("button", { name: "Scan a process…" }).click();
        await page
            .getByRole("dialog")
            .getByText(/This stops shop .* for about \d+/)
            .waitFor();
        await page.getByRole("button", { name: "Pause and scan" }).click();
        await page.getByText(/is (lost|still held)/).waitFor();
    },
};
