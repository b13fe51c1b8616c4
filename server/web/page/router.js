// Shows the view that the address names. Leaving a view aborts all that it was doing.

import { empty, failure, loading } from "./components/states.js";
import { ApiError } from "./lib/api_error.js";
import { fill, h } from "./lib/dom.js";
import { nameOfSegment } from "./lib/paths.js";
import { routes } from "./routes.js";

/**
 * @typedef {Record<string, string | null | undefined>} Changes to the query; "" or null removes
 *
 * @typedef {object} View
 * @property {Record<string, string>} params the `:names` of its path
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal
 * @property {(title: string) => void} setTitle
 * @property {(changes: Changes) => void} setQuery changes only the address
 * @property {(changes: Changes) => void} go adds to the history, and renders again
 * @property {(changes: Changes) => void} remember adds to the history, and renders nothing
 * @property {(keys: string[], catchUp: () => void) => void} follow
 *     if Back or Forward changes only `keys` of `query`, calls `catchUp` and renders nothing
 * @property {() => void} reload
 * @property {(ms: number, step: () => Promise<boolean | void>) => void} every
 *     repeats `step` while the view is in sight, until it returns false
 *
 * @typedef {object} Shell
 * @property {HTMLElement} main
 * @property {(signal: AbortSignal) => Promise<void>} prepare runs before each view
 * @property {(trouble: Node | null) => void} warn says that what is shown may be out of date
 */

/** @type {Shell} */
let shell;
let leaving = new AbortController();
/** @type {string | undefined} */
let shownPath;
/** @type {{query: URLSearchParams, keys: string[], catchUp: () => void} | null} */
let follower = null;
/** A browser never fetches a module again once that has failed, unless the page is reloaded. */
let lacksModule = false;

/** @param {string} path */
function match(path) {
    const segments = path.replace(/(.)\/$/, "$1").split("/");
    for (const route of routes) {
        const parts = route.path.split("/");
        const fits = parts.every((part, i) => part.startsWith(":") || part === segments[i]);
        if (!fits || parts.length !== segments.length) continue;
        try {
            const named = parts.flatMap((part, i) =>
                part.startsWith(":") ? [[part.slice(1), nameOfSegment(segments[i] ?? "")]] : [],
            );
            return { route, params: Object.fromEntries(named) };
        } catch {
            return null;
        }
    }
    return null;
}

/** @param {string} title */
function setTitle(title) {
    document.title = `${title} · leakhound`;
}

/**
 * Ends early if the signal is aborted.
 * @param {number} ms
 * @param {AbortSignal} signal
 */
function sleep(ms, signal) {
    return new Promise((resolve) => {
        const wake = () => {
            clearTimeout(timer);
            signal.removeEventListener("abort", wake);
            resolve(null);
        };
        const timer = setTimeout(wake, ms);
        signal.addEventListener("abort", wake);
    });
}

/**
 * @param {AbortSignal} signal
 * @param {number} ms
 * @param {() => Promise<boolean | void>} step
 */
async function repeat(signal, ms, step) {
    while (!signal.aborted) {
        await sleep(ms, signal);
        if (signal.aborted) return;
        if (document.hidden) continue;
        try {
            const goesOn = await step();
            if (!signal.aborted) shell.warn(null);
            if (goesOn === false) return;
        } catch (error) {
            if (signal.aborted) return;
            shell.warn(failure(error, () => void show()));
            if (!(error instanceof ApiError) || error.status === 401) return;
        }
    }
}

/**
 * @param {Record<string, string>} params
 * @param {AbortSignal} signal
 * @returns {View}
 */
function viewOf(params, signal) {
    const query = new URLSearchParams(location.search);
    /** @param {Changes} changes */
    const addressWith = (changes) => {
        for (const [key, value] of Object.entries(changes)) {
            if (value) query.set(key, value);
            else query.delete(key);
        }
        const text = query.toString();
        return location.pathname + (text && `?${text}`);
    };
    return {
        params,
        query,
        signal,
        setTitle: (title) => void (signal.aborted || setTitle(title)),
        setQuery: (changes) =>
            void (signal.aborted || history.replaceState(null, "", addressWith(changes))),
        go: (changes) => void (signal.aborted || navigate(addressWith(changes))),
        remember: (changes) =>
            void (signal.aborted || history.pushState(null, "", addressWith(changes))),
        follow: (keys, catchUp) => void (signal.aborted || (follower = { query, keys, catchUp })),
        reload: () => void (signal.aborted || show()),
        every: (ms, step) => void repeat(signal, ms, step),
    };
}

/** @param {AbortSignal} signal */
async function render(signal) {
    const found = match(location.pathname);
    if (!found) {
        setTitle("No such page");
        return empty("There is no such page", h("a", { href: "/" }, "Go to the fleet"));
    }
    const fetching = found.route.load().catch(() => {
        lacksModule = true;
        throw new ApiError(0, "unreachable", "the server does not answer");
    });
    const [code] = await Promise.all([fetching, shell.prepare(signal)]);
    return code.render(viewOf(found.params, signal));
}

/**
 * A view that is drawn again has new controls, and the twin of the one in use takes its focus.
 * @param {Element | null} former
 */
function moveFocus(former) {
    const isTwin = (/** @type {Element} */ other) =>
        former?.hasAttribute("name")
            ? other.getAttribute("name") === former.getAttribute("name")
            : other.textContent === former?.textContent;
    const twin = former && [...shell.main.querySelectorAll(former.localName)].find(isTwin);
    const target = twin ?? shell.main.querySelector("h1") ?? shell.main;
    if (!(target instanceof HTMLElement)) return;
    if (!twin) target.tabIndex = -1;
    target.focus({ preventScroll: true });
}

async function show() {
    const { main } = shell;
    const isFirst = shownPath === undefined;
    const isSameView = shownPath === location.pathname;
    const focused =
        isSameView && main.contains(document.activeElement) ? document.activeElement : null;
    shownPath = location.pathname;
    leaving.abort();
    leaving = new AbortController();
    follower = null;
    const { signal } = leaving;
    shell.warn(null);
    main.setAttribute("aria-busy", "true");
    if (!isSameView) {
        fill(main, loading());
        scrollTo(0, 0);
    }
    const content = await render(signal).catch((error) => {
        if (signal.aborted) return null;
        setTitle("Not shown");
        return failure(error, () => (lacksModule ? location.reload() : void show()));
    });
    if (signal.aborted) return;
    fill(main, content).removeAttribute("aria-busy");
    if (!isFirst) moveFocus(focused);
}

/** @param {string} url a path of this page */
export function navigate(url) {
    if (new URL(url, location.href).href !== location.href) history.pushState(null, "", url);
    void show();
}

/** @param {MouseEvent} event */
function followLink(event) {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const hasModifier = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
    if (!link || hasModifier || event.defaultPrevented || link.target) return;
    if (link.hasAttribute("download") || link.origin !== location.origin) return;
    if (!match(link.pathname)) return;
    event.preventDefault();
    navigate(link.pathname + link.search);
}

function followHistory() {
    if (!follower || location.pathname !== shownPath) return void show();
    const { query, keys, catchUp } = follower;
    const wanted = new URLSearchParams(location.search);
    const restOf = (/** @type {URLSearchParams} */ all) =>
        JSON.stringify([...all].filter(([key]) => !keys.includes(key)));
    if (restOf(wanted) !== restOf(query)) return void show();
    for (const key of keys) {
        query.delete(key);
        for (const value of wanted.getAll(key)) query.append(key, value);
    }
    catchUp();
}

/** @param {Shell} parts */
export function startRouter(parts) {
    shell = parts;
    addEventListener("click", followLink);
    addEventListener("popstate", followHistory);
    void show();
}

/** Ends all that the view was doing. Back and Forward then load the page anew. */
export function stopRouter() {
    leaving.abort();
    removeEventListener("popstate", followHistory);
    addEventListener("popstate", () => location.reload());
}
