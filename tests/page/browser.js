// The chromium that is on PATH, kept to loopback.

import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const PATIENCE_MS = 60_000;
const NOWHERE = "/no/such/view";

/**
 * The first three cost each window a second of CPU, for an address bar that nobody sees. This list
 * replaces Playwright's own, and the rest is what matters of that.
 */
const UNWANTED_FEATURES = [
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "SpareRendererForSitePerProcess",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "DialMediaRouteProvider",
    "MediaRouter",
    "PaintHolding",
    "RenderDocument",
    "Translate",
];

function findOnPath(name) {
    for (const folder of process.env.PATH.split(delimiter)) {
        try {
            accessSync(join(folder, name), constants.X_OK);
            return join(folder, name);
        } catch {
            continue;
        }
    }
    throw new Error(`${name} is not on PATH; './dev test' installs it`);
}

/** Playwright itself turns off updates, sync and other background traffic. */
export function launchBrowser() {
    return chromium.launch({
        executablePath: findOnPath("chromium"),
        args: [
            `--disable-features=${UNWANTED_FEATURES.join()}`,
            "--disable-gpu",
            "--disable-software-rasterizer",
            "--disable-quic",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ],
    });
}

/**
 * A tab with cookies of its own. `complaints` gathers console errors, which include violations of
 * the content-security policy, and uncaught exceptions, alerts and requests to another origin.
 */
export async function openTab(browser, origin, options = {}) {
    const context = await browser.newContext({
        ignoreHTTPSErrors: true,
        baseURL: origin,
        reducedMotion: "reduce",
        ...options,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    const page = await context.newPage();
    const complaints = [];
    page.on("console", (message) => {
        if (message.type() === "error")
            complaints.push(`${message.text()} (${message.location().url})`);
    });
    page.on("pageerror", (error) => complaints.push(error.stack));
    page.on("dialog", (dialog) => {
        complaints.push(`a script opened a dialog: ${dialog.message()}`);
        return dialog.dismiss();
    });
    page.on("request", (request) => {
        const url = request.url();
        if (/^(http|ws)/.test(url) && !url.startsWith(`${origin}/`))
            complaints.push(`a request to ${url}`);
    });
    const settled = () =>
        page.locator("main:not([aria-busy], :empty, :has(.later > .loading))").waitFor();
    const load = async (path) => {
        await page.goto(path);
        await settled();
    };
    // As the Back and Forward buttons do, which costs a fraction of loading the page anew.
    const visit = (...paths) =>
        page.evaluate((addresses) => {
            for (const address of addresses) {
                history.pushState(null, "", address);
                dispatchEvent(new PopStateEvent("popstate"));
            }
        }, paths);
    const isLoaded = () => page.url().startsWith(origin);
    const open = async (path) => {
        if (!isLoaded()) return load(path);
        await visit(NOWHERE, path);
        await settled();
    };
    const leave = () => isLoaded() && visit(NOWHERE);
    return { page, complaints, load, open, leave, settled };
}
