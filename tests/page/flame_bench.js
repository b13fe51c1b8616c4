// Measures the flame graph with 20,000 stacks. Usage: flame_bench.js LEAKHOUND
//
// A figure is the processor time of the page's main thread, so other load changes it little.

import { gzipSync } from "node:zlib";
import { launchBrowser, openTab } from "./browser.js";
import { apiOf, startDemo } from "./demo.js";
import { manyStacksLine } from "./flame_replies.js";

const STACKS = 20000;
const REPEATS = 20;

async function measure({ page, open }) {
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
    const busyMs = async () => {
        await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(resolve)));
        const { metrics } = await devtools.send("Performance.getMetrics");
        return 1000 * metrics.find(({ name }) => name === "TaskDuration").value;
    };
    const time = async (what, repeats, step) => {
        const before = await busyMs();
        for (let i = 0; i < repeats; i++) {
            await step(i);
            await busyMs();
        }
        console.log(`${what}: ${(((await busyMs()) - before) / repeats).toFixed(1)} ms`);
    };
    await time("open", 1, async () => {
        await open("/services/wide?tab=flame");
        await page.locator(".flame-status:not(:empty)").waitFor();
    });
    const { x, y } = await page.locator(".flame-plot").boundingBox();
    const matched = page.locator(".flame-matched");
    await time("first search, which fetches 100,000 boxes", 1, async () => {
        const fetching = page.waitForResponse(/most_boxes/);
        await page.getByRole("searchbox").fill("site");
        const coarse = await matched.textContent();
        await fetching;
        await matched.filter({ hasNotText: coarse }).waitFor();
    });
    await time("a letter of a search", REPEATS, (i) =>
        page.keyboard.press(i % 2 ? "Backspace" : "1"),
    );
    await page.getByRole("searchbox").fill("");
    await time("hover", REPEATS, (i) => page.mouse.move(x + 50 * i + 5, y + 160));
    await time("zoom", REPEATS, (i) => page.mouse.click(x + 50, y + (i % 2 ? 10 : 120)));
}

const demo = await startDemo(process.argv[2]);
const browser = await launchBrowser();
try {
    const { origin } = new URL(demo.link);
    const tab = await openTab(browser, origin, { viewport: { width: 1280, height: 1000 } });
    await tab.open(demo.link);
    await apiOf(tab.page, origin)("import", gzipSync(manyStacksLine(STACKS)));
    await measure(tab);
} finally {
    await browser.close();
    await demo.stop();
}
