import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { manyStacksLine } from "../flame_replies.js";
import { HOSTILE } from "../fleets.js";

const HOSTILE_FLAME = `/services/${encodeURIComponent(HOSTILE.service)}?tab=flame`;
const ROW_HEIGHT = { mouse: 22, touch: 30 };

const plotOf = (page) => page.getByRole("application", { name: "Flame graph" });
const cursorAt = (page, name) => page.locator(".flame-status", { hasText: name }).waitFor();
const inAddress = (page, key) => new URL(page.url()).searchParams.get(key);

async function openGraph({ page, open }, path) {
    await open(path);
    await page.locator(".flame-status:not(:empty)").waitFor();
}

export default {
    async "the demo's flame graph zooms by mouse, and its link opens the same part"(tab) {
        const { page, demoLeak } = tab;
        const { frames, blame } = await demoLeak();
        const blamed = frames[blame].function;
        await openGraph(tab, "/services/shop?tab=flame");
        await page
            .getByRole("table", { name: "Largest stacks" })
            .getByText(blamed)
            .first()
            .waitFor();
        const position = { x: 300, y: 1.5 * ROW_HEIGHT.mouse };
        await plotOf(page).hover({ position });
        await page.locator(".flame-tip", { hasText: "of all" }).waitFor();
        await plotOf(page).click({ position });
        assert.ok(inAddress(page, "zoom"));
        const graph = await plotOf(page).elementHandle();
        await page.goBack();
        await page.getByRole("button", { name: "Reset zoom", disabled: true }).waitFor();
        await page.goForward();
        await page.getByRole("button", { name: "Reset zoom" }).click();
        assert.ok(await graph.evaluate((element) => element.isConnected));
        assert.equal(inAddress(page, "zoom"), null);

        await page.getByRole("searchbox").fill(blamed);
        await page.getByText(/Matched: .*iB, .*% of all/).waitFor();
        await page.keyboard.press("Enter");
        await openGraph(tab, page.url());
        await cursorAt(page, blamed);
        await page.getByText("100% of this part").waitFor();
    },

    async "the keyboard walks a difference between versions, which can be downloaded"(tab) {
        const { page } = tab;
        await openGraph(tab, HOSTILE_FLAME);
        await page.getByLabel("Show").selectOption("versions");
        await page.getByText("Shrank").waitFor();
        assert.equal(inAddress(page, "to"), HOSTILE.version);
        for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await plotOf(page).press(key);
        await cursorAt(page, HOSTILE.function);
        await plotOf(page).press("Backspace");
        await cursorAt(page, "main");
        await plotOf(page).press("Escape");
        assert.equal(inAddress(page, "zoom"), null);

        const downloading = page.waitForEvent("download");
        await page.getByRole("link", { name: "Folded" }).click();
        const folded = readFileSync(await (await downloading).path(), "utf8");
        assert.match(folded, /^main;std::vector<script>.* 0 [1-9]\d+$/m);

        await page.getByLabel("Kind").selectOption("thread");
        await page.getByText("No change to show").waitFor();
    },

    async "a service with only managed types opens on those"(tab) {
        const stacks = [{ frames: ["Shop.Order"], kind: "managed", live_bytes: 4096 }];
        const snapshot = {
            service: "typed",
            node: "web-1",
            pid: 7,
            time: Date.now() / 1000,
            stacks,
        };
        await tab.api("import", Buffer.from(JSON.stringify(snapshot)));
        await openGraph(tab, "/services/typed?tab=flame");
        assert.equal(await tab.page.getByLabel("Kind").inputValue(), "managed");
        await tab.page.getByRole("table").getByText("Shop.Order").first().waitFor();
    },

    async "a tap zooms, and says what the box is"({ phone }) {
        await openGraph(phone, HOSTILE_FLAME);
        await plotOf(phone.page).tap({ position: { x: 20, y: 2.5 * ROW_HEIGHT.touch } });
        await cursorAt(phone.page, "load_prices");
        await phone.page.getByRole("button", { name: "Zoom out" }).tap();
        await cursorAt(phone.page, "main");
    },

    async "zooming and searching fetch the boxes that were too narrow to send"(tab) {
        const { page, api } = tab;
        await api("import", gzipSync(manyStacksLine(2000)));
        await openGraph(tab, "/services/wide?tab=flame");
        const refining = page.waitForResponse(/flame\?.*path=main&path=/);
        for (let depth = 0; depth < 12; depth++) await plotOf(page).press("ArrowDown");
        await plotOf(page).press("Enter");
        assert.ok((await refining).ok());
        await plotOf(page).press("Escape");
        await page.getByRole("searchbox").fill("site");
        await page.getByText(/^Matched: [^,]+, 100% of all/).waitFor();
    },
};
