// Services, nodes and processes.

import assert from "node:assert/strict";
import { HOSTILE } from "../fleets.js";

const SERVICE = `/services/${encodeURIComponent(HOSTILE.service)}`;
const NODE = `/nodes/${encodeURIComponent(HOSTILE.node)}`;
const INJECTED = "main :is(img, script, iframe, [onload], a:not([href^='/']), a[href^='//'])";

export default {
    async "each part of each view fits a phone, keeps names text, and offers a viewer no command"({
        phone: { page, open, settled },
    }) {
        const check = async () => {
            await settled();
            const commands = page.getByRole("button", { name: /hunt|schedule|run now|remove/i });
            const found = {
                width: await page.evaluate(() => document.documentElement.scrollWidth),
                injected: await page.locator(INJECTED).count(),
                failures: await page.getByRole("alert").allTextContents(),
                commands: await commands.count(),
            };
            assert.deepEqual(found, { width: 375, injected: 0, failures: [], commands: 0 });
        };
        for (const path of [SERVICE, NODE, `${NODE}/4211`, "/hunts", "/schedules", "/reports"]) {
            await open(path);
            await check();
            for (const tab of (await page.locator(".tabs a").all()).slice(1)) {
                await tab.click();
                await check();
            }
        }
    },

    async "a filter and a time range last across tabs, until the filter is removed"({
        page,
        open,
    }) {
        await open(`${SERVICE}?version=1.0&since=7d`);
        await page.getByRole("link", { name: "Processes" }).click();
        await page.getByRole("link", { name: "1207" }).first().waitFor();
        assert.equal(await page.getByRole("link", { name: "4211" }).count(), 0);
        await page.getByRole("button", { name: "Remove the filter version 1.0" }).click();
        await page.getByRole("link", { name: "4211" }).first().click();
        await page.getByRole("heading", { name: `${HOSTILE.service}, pid 4211` }).waitFor();
        assert.equal(new URL(page.url()).searchParams.get("since"), "7d");
    },

    async "what does not exist, or cannot be read, says so"({ page, open, expect }) {
        expect(/status of 40[04]/);
        for (const [path, text] of [
            ["/services/absent", "No process of this service"],
            ["/nodes/absent", "There is no node 'absent'"],
            [`${NODE}/9`, "No pid 9 is known"],
            [`${NODE}/nine`, "nine"],
            [`${SERVICE}?tab=flame&kind=stack`, "heap, mmap"],
            ["/hunts/999", "Not found"],
            ["/reports/999", "Not found"],
        ]) {
            await open(path);
            await page.locator("main .state", { hasText: text }).first().waitFor();
        }
    },

    async "the demo's service shows its leak, and a process its counters"({
        page,
        open,
        demoLeak,
    }) {
        const { frames, blame } = await demoLeak();
        await open("/services/shop");
        const findings = page.getByRole("region", { name: "Findings" });
        await findings.getByRole("link", { name: frames[blame].function }).waitFor();
        await page.getByLabel("Counter").selectOption("threads");
        await open(page.url());
        await page.getByRole("group", { name: "Threads" }).locator("canvas").waitFor();
        await page.getByRole("link", { name: "Processes" }).click();
        await page.getByRole("link", { name: /^\d+$/ }).first().click();
        await page.getByRole("heading", { name: /^shop, pid/ }).waitFor();
        await page.getByRole("link", { name: "Counters" }).click();
        await page.getByRole("group", { name: "Memory", exact: true }).press("End");
        await page.locator(".chart-tip", { hasText: /Private memory.*MiB/ }).waitFor();
    },
};
