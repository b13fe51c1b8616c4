// Drives the page in chromium, against one demo fleet. Usage: page_test.js LEAKHOUND [REGEX]
//
// Each file in cases/ exports an object of cases by name. They run in turn in an operator's tab,
// with a viewer's `phone` beside it, and fail on any complaint that they did not `expect`.

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { launchBrowser, openTab } from "./browser.js";
import { apiOf, findingOf, startDemo } from "./demo.js";
import { hostileService } from "./fleets.js";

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

/** A tab costs more than most cases, so those that need a viewer or a phone share this one. */
async function openPhone(origin, api) {
    const viewer = { api: true, role: "viewer", name: "vera", lifetime_ms: "1h" };
    const { token } = await api("token/create", viewer);
    return openTab(browser, origin, {
        viewport: { width: 375, height: 700 },
        hasTouch: true,
        isMobile: true,
        extraHTTPHeaders: { authorization: `Bearer ${token}` },
    });
}

async function runCase(run, origin, tab, phone) {
    const tabs = [tab, phone];
    const expected = [];
    const api = apiOf(tab.page, origin);
    try {
        await run({
            ...tab,
            api,
            leakhound,
            phone,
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
        for (const { page, leave, complaints } of tabs) {
            await leave();
            await page.unrouteAll({ behavior: "ignoreErrors" });
            complaints.length = 0;
        }
    }
}

const demo = await startDemo(leakhound);
const browser = await launchBrowser();
try {
    const { origin } = new URL(demo.link);
    const tab = await openTab(browser, origin, {
        viewport: { width: 1280, height: 800 },
        permissions: ["clipboard-read", "clipboard-write"],
    });
    await tab.load(demo.link);
    const api = apiOf(tab.page, origin);
    await api("import", hostileService());
    const phone = await openPhone(origin, api);
    const cases = await loadCases();
    assert.ok(cases.length, `no case matches '${pattern}'`);
    for (const [name, run] of cases) {
        const began = Date.now();
        try {
            await runCase(run, origin, tab, phone);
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
