// Self-contained reports, opened as files.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { HOSTILE, leakingService } from "../fleets.js";

const BREAKOUT = "</script><!--<script>alert(5)</pre>\u2028&lt;";

/** Fails if the page asks for anything beyond the file. */
async function withReport(page, contents, use) {
    const folder = mkdtempSync(join(tmpdir(), "leakhound-report-"));
    const file = join(folder, "report.html");
    const requests = new Set();
    const record = (request) => requests.add(request.url().replace(/#.*/, ""));
    await page.goto("about:blank"); // or the last view's icon may be counted
    page.on("request", record);
    try {
        writeFileSync(file, contents);
        const { href } = pathToFileURL(file);
        await page.goto(href);
        await use();
        assert.deepEqual(
            [...requests].filter((url) => !url.startsWith("data:")),
            [href],
        );
    } finally {
        page.off("request", record);
        rmSync(folder, { recursive: true });
    }
}

function reportOfFiles(leakhound) {
    const input = leakingService({
        service: BREAKOUT,
        nodes: [BREAKOUT, "web-1"],
        versions: ["1.0", BREAKOUT],
        frames: ["malloc", { function: BREAKOUT, file: BREAKOUT, line: 7 }, "main"],
    });
    return execFileSync(leakhound, ["export", "--format", "html", "-"], { input });
}

export default {
    async "a report of files draws its evidence, and zooms, with no request"({ page, leakhound }) {
        await withReport(page, reportOfFiles(leakhound), async () => {
            await page.getByRole("group", { name: /bytes by node/ }).waitFor();
            assert.match(
                await page.locator("h1").innerText(),
                /^1 leak found in <\/script><!--.*&lt;$/s,
            );
            for (const name of ["Stack", "Evidence", "Largest stacks"])
                await page.getByRole("heading", { name, exact: true }).waitFor();
            await page.getByRole("searchbox").fill("load_prices");
            await page.getByRole("searchbox").press("Enter");
            await page.getByRole("button", { name: "Reset zoom", disabled: false }).waitFor();
            await page.getByRole("link", { name: "load_prices" }).click();
            await page.locator("h2:focus", { hasText: "is level" }).waitFor();
            assert.equal(await page.locator("a:not([href^='#']), form, select").count(), 0);
        });
    },

    async "a report shows its verdicts with no script, and runs none that is added"({
        page,
        leakhound,
        expect,
    }) {
        const report = reportOfFiles(leakhound).toString();
        const tools = await page.context().newCDPSession(page);
        const forbidScripts = (value) =>
            tools.send("Emulation.setScriptExecutionDisabled", { value });
        await forbidScripts(true);
        await withReport(page, report, async () => {
            assert.match(await page.locator("#contents").innerText(), /^LEAK .*<\/pre>.* 2 nodes/s);
        }).finally(() => forbidScripts(false));
        expect(/Content Security Policy/);
        const added = "<script src='data:,window.ran=1'></script><script>window.ran=1</script>";
        await withReport(page, report.replace("</main>", `</main>${added}`), async () => {
            await page.getByRole("heading", { name: "Stack", exact: true }).waitFor();
            assert.equal(await page.evaluate("window.ran"), undefined);
        });
    },

    async "the API exports a diff as a report"({ page }) {
        const response = await page.request.get("/api/v1/export", {
            params: { format: "html", service: HOSTILE.service, diff: true },
        });
        assert.match(response.headers()["content-disposition"], /^attachment.*\.html/);
        await withReport(page, await response.body(), async () => {
            await page.getByRole("application", { name: /Flame graph/ }).waitFor();
            await page.getByRole("table").getByText(HOSTILE.file).first().waitFor();
        });
    },
};
