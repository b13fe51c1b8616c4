// Drives the page in chromium, against one demo fleet. Usage: page_test.js LEAKHOUND [REGEX]
//
// Each file in cases/ exports an object of cases by name. They run in turn in one tab, logged in
// as an operator, and fail on any complaint of the browser that they did not `expect`.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { launchBrowser, openTab } from "./browser.js";
import { apiOf, findingOf, startDemo } from "./demo.js";
import { hostileService } from "./fleets.js";

const VIEWPORT = { width: 1280, height: 800 };
const [leakhound, pattern = ""] = process.argv.slice(2);

/** Cases that wait for the demo's verdict come last, so that the others use the time. */
async function loadCases() {
    const folder = new URL("cases/", import.meta.url);
    const files = await Promise.all(
        readdirSync(folder)
            .sort()
            .map((name) => import(new URL(name, folder))),
    );
    const cases = files.flatMap((file) => Object.entries(file.default));
    const waits = ([, run]) => Number(String(run).includes("demoLeak"));
    return cases.filter(([name]) => name.match(pattern)).sort((a, b) => waits(a) - waits(b));
}

async function runCase(run, browser, origin, tab) {
    const tabs = [tab];
    const expected = [];
    const api = apiOf(tab.page, origin);
    const newTab = async (options) => tabs[tabs.push(await openTab(browser, origin, options)) - 1];
    try {
        await run({
            ...tab,
            api,
            leakhound,
            newTab,
            newLink: demo.newLink,
            demoLeak: () => findingOf(api, "shop"),
            expect: (regex) => expected.push(regex),
        });
        const complaints = tabs.flatMap((each) => each.complaints);
        assert.deepEqual(
            complaints.filter((text) => !expected.some((regex) => regex.test(text))),
            [],
        );
    } catch (error) {
        for (const { page, complaints } of tabs)
            console.log(page.url(), complaints, "\n", await page.locator("body").innerText());
        throw error;
    } finally {
        await Promise.all(tabs.slice(1).map(({ page }) => page.context().close()));
        await tab.open("/no/such/view");
        await tab.page.unrouteAll();
        await tab.page.setViewportSize(VIEWPORT);
        tab.complaints.length = 0;
    }
}

const demo = await startDemo(leakhound);
const browser = await launchBrowser();
try {
    const { origin } = new URL(demo.link);
    const tab = await openTab(browser, origin, {
        viewport: VIEWPORT,
        permissions: ["clipboard-read", "clipboard-write"],
    });
    await tab.load(demo.link);
    await apiOf(tab.page, origin)("import", hostileService());
    const cases = await loadCases();
    assert.ok(cases.length, `no case matches '${pattern}'`);
    for (const [name, run] of cases) {
        const began = Date.now();
        try {
            await runCase(run, browser, origin, tab);
            console.log(`ok: ${name} (${Date.now() - began} ms)`);
        } catch (error) {
            console.log(`FAILED: ${name}\n`, error);
            process.exitCode = 1;
        }
    }
} finally {
    await browser.close();
    await demo.stop();
}
