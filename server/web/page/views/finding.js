// One finding: the verdict, its evidence, and what an operator can do about it.

import { ApiError, get } from "../api.js";
import { copyLinkButton } from "../components/copy_link.js";
import { isInUse, refreshMs } from "../components/live.js";
import { rangePicker } from "../components/range.js";
import { empty, later } from "../components/states.js";
import { fill, h } from "../lib/dom.js";
import { blamedName } from "../lib/finding_words.js";
import { servicePath, withQuery } from "../lib/paths.js";
import { scopeInWords, scopeOfQuery } from "../lib/scope.js";
import { actions } from "./finding/actions.js";
import { evidence } from "./finding/evidence.js";
import { historyCard } from "./finding/history.js";
import { holdersCard } from "./finding/holders.js";
import { verdict } from "./finding/verdict.js";

/** Enough lines to see a crowd move together. The server spreads them over all nodes. */
const MOST_NODES = 40;

/** If the evidence takes longer than this, the stored verdict is shown meanwhile. */
const PATIENCE_MS = 300;

/** @param {unknown} error */
const isNotFound = (error) => error instanceof ApiError && error.status === 404;

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Promise<Lh.FindingsHistoryReply | null>} null if the server does not follow it
 */
function loadHistory(id, signal) {
    return get("findings/history", { id }, signal).catch((error) => {
        if (isNotFound(error)) return null;
        throw error;
    });
}

/** @param {import("../router.js").View} view */
async function renderFinding(view) {
    const { params, query, signal } = view;
    const scope = scopeOfQuery(query);
    const loadEvidence = () => get("show", { id: params.id, limit: MOST_NODES, ...scope }, signal);
    const showing = loadEvidence();
    /** @type {Promise<null>} */
    const impatience = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, null));
    // A link names the service only if the server does not follow the finding, and has none stored.
    const prompt = await (scope.service
        ? showing
        : Promise.race([showing.catch(() => null), impatience]));
    let history = prompt && !prompt.finding.state ? null : await loadHistory(params.id, signal);
    let finding = prompt?.finding ?? history?.tracked.finding ?? (await showing).finding;

    const head = h("div", { class: "stacked" });
    const changes = h("div");
    const controls = h("span", { class: "row" });
    const picker = rangePicker(view);
    const report = withQuery("/api/v1/export", {
        ...scope,
        format: "html",
        finding_id: finding.id,
    });
    const download = h(
        "a",
        {
            class: "button",
            href: report,
            download: true,
            title: "One HTML file that needs no server",
        },
        "Download",
    );
    const draw = () => {
        const { service } = finding;
        const crumbs = [{ text: "Fleet", href: "/" }];
        if (service) crumbs.push({ text: service, href: servicePath(service) });
        view.setTitle(`${blamedName(finding)}${service ? ` in ${service}` : ""}`);
        // The stored state is never older than the one that came with the evidence.
        const { state, state_note, fixed_version } = history?.tracked.finding ?? finding;
        const current = { ...finding, state, state_note, fixed_version };
        const hadFocus = head.contains(document.activeElement);
        fill(
            controls,
            history && actions(history.tracked, afterChange),
            copyLinkButton(),
            download,
        );
        fill(
            head,
            verdict(current, { crumbs, actions: controls, tracked: history?.tracked ?? null }),
        );
        fill(changes, history && historyCard(history, view));
        const title = head.querySelector("h1");
        title?.setAttribute("tabindex", "-1");
        if (hadFocus) title?.focus({ preventScroll: true });
    };
    async function afterChange() {
        history = await loadHistory(finding.id, signal);
        draw();
    }
    draw();

    const body = h("div");
    /** @type {Node | null | undefined} it outlasts a refresh, since a scan may be under way */
    let holders;
    /** @type {string | undefined} */
    let drawn;
    /** @param {Lh.ShowReply} reply */
    const drawBody = (reply) => {
        const focused = document.activeElement;
        drawn = JSON.stringify(reply);
        holders ??= holdersCard(reply.finding, scope, signal);
        fill(body, evidence(reply, signal, { picker, holders, view }));
        if (focused instanceof HTMLElement && body.contains(focused))
            focused.focus({ preventScroll: true });
        return body;
    };
    let attempts = 0;
    const lateBody = async () => {
        const reply = await (attempts++ ? loadEvidence() : showing);
        finding = reply.finding;
        draw();
        return drawBody(reply);
    };
    view.every(refreshMs(finding.nodes_total), async () => {
        if (!drawn) return;
        const reply = await loadEvidence();
        const before = history;
        const latest = reply.finding.state ? await loadHistory(finding.id, signal) : null;
        // An operator's change that was drawn meanwhile is newer than this.
        if (history !== before || isInUse(head) || isInUse(changes)) return;
        // The figures wait for the evidence, so that the two agree; the state need not.
        const hasNewEvidence = JSON.stringify(reply) !== drawn && !isInUse(body);
        if (hasNewEvidence) {
            finding = reply.finding;
            drawBody(reply);
        }
        if (hasNewEvidence || JSON.stringify(latest) !== JSON.stringify(history)) {
            history = latest;
            draw();
        }
    });
    const isNarrowed = ["version", "node", "pid", "label"].some((key) => query.has(key));
    const narrowing =
        isNarrowed &&
        h(
            "p",
            { class: "callout" },
            `This is only ${scopeInWords(scope)}. `,
            h("a", { href: withQuery(location.pathname, { service: scope.service }) }, "Show all"),
        );
    // The picker moves into the chart's card, and until then offers a way out of a range with no data.
    const rangeRow = !prompt && h("div", { class: "row" }, picker);
    return h(
        "div",
        { class: "stacked" },
        head,
        narrowing,
        rangeRow,
        prompt ? drawBody(prompt) : later(signal, lateBody),
        changes,
    );
}

/** @param {import("../router.js").View} view */
export function render(view) {
    return renderFinding(view).catch((error) => {
        if (!isNotFound(error)) throw error;
        view.setTitle("No such finding");
        return empty(
            `There is no finding ${view.params.id}${view.query.size ? " in this selection" : ""}`,
            "A suspect goes when it stops growing, and a fixed finding after 90 days.",
            h("a", { href: "/" }, "See the fleet’s findings"),
        );
    });
}
