// One hunt: its progress while it runs, and its report.

import { get, post } from "../api.js";
import { copyLinkButton } from "../components/copy_link.js";
import { ask } from "../components/dialog.js";
import { button } from "../components/fields.js";
import { card, facts, pageHeader } from "../components/layout.js";
import { live } from "../components/live.js";
import { h } from "../lib/dom.js";
import { SECOND_MS, count, duration, size, time } from "../lib/format.js";
import { link } from "../lib/link.js";
import { servicePath } from "../lib/paths.js";
import { scopeInWords, scopeOf } from "../lib/scope.js";
import { isOperator } from "../session.js";
import { huntLog } from "./hunts/log.js";
import { huntReport } from "./hunts/report.js";
import { elapsedMs, foundInWords, huntBadge } from "./hunts/words.js";

const MOST_FINDINGS = 20;

/** The server holds each request for up to a second more, until there is news. */
const PAUSE_MS = 500;

/** @param {Lh.Hunt} hunt */
const canStop = ({ state }) => isOperator() && (state === "choosing" || state === "sampling");

/** @param {string} id */
function askToStop(id) {
    return ask({
        title: `Stop hunt ${id}?`,
        body: h("p", null, "It puts every process back as it was, and reports what it has found."),
        confirm: "Stop",
        submit: () => post("hunt/stop", { id }),
    });
}

/** @param {Lh.Hunt} hunt */
function figures(hunt) {
    const allowedMs = Date.parse(hunt.until) - Date.parse(hunt.started);
    const tookMs = Math.max(elapsedMs(hunt), SECOND_MS);
    const absent = [
        hunt.nodes_refused && `${count(hunt.nodes_refused)} refused`,
        hunt.nodes_missing && `${count(hunt.nodes_missing)} missing`,
    ];
    const meter = h("progress", { value: tookMs, max: allowedMs, "aria-label": "Time used" });
    return facts([
        ["Found", foundInWords(hunt) || (hunt.ended ? "Nothing" : "Nothing yet")],
        [
            hunt.ended ? "Took" : "Running for",
            duration(tookMs),
            [`of at most ${duration(allowedMs)}`, !hunt.ended && meter],
        ],
        [
            "Nodes sampled",
            `${count(hunt.nodes_sampled)} of ${count(hunt.nodes_total)}`,
            absent.filter(Boolean).join(", ") ||
                (hunt.kind === "managed"
                    ? "by their managed heaps"
                    : `a sample every ${size(hunt.sample_bytes)} or less`),
        ],
        ["Rounds of snapshots", count(hunt.rounds), `one every ${duration(hunt.every_ms)}`],
    ]);
}

/**
 * @param {Lh.Hunt} hunt
 * @param {Node} state
 * @param {Node} stop
 */
function heading(hunt, state, stop) {
    const scope = scopeInWords(scopeOf(hunt.select));
    return pageHeader({
        title: h("span", { class: "row" }, `Hunt ${hunt.id}`, state),
        crumbs: [{ text: "Hunts", href: "/hunts" }],
        subtitle: `Started ${time(hunt.started)} by ${hunt.cause ?? hunt.started_by}, for ${scope}`,
        actions: [copyLinkButton(), stop],
    });
}

/** @param {Lh.Hunt} hunt */
const newsOf = ({ summary, service }) => ({ summary, service });

/** @param {import("../router.js").View} view */
export async function render(view) {
    const { signal } = view;
    const { id } = view.params;
    view.setTitle(`Hunt ${id}`);
    const fetchReport = () => get("hunt/report", { id, limit: MOST_FINDINGS }, signal);
    const first = await get("hunt/watch", { id, after: 0 }, signal);
    const report = huntReport(await fetchReport());
    const log = huntLog();
    log.add(first.progress);

    let { hunt } = first;
    const stop = button("Stop the hunt", () => askToStop(hunt.id), "danger");
    stop.hidden = !canStop(hunt);
    const state = live(hunt, huntBadge);
    const news = live(newsOf(hunt), ({ summary, service }) =>
        h(
            "p",
            { class: "lead" },
            summary,
            " ",
            service && link(servicePath(service), `See ${service}`),
        ),
    );
    news.place.setAttribute("role", "status");
    const progress = h("div", null, figures(hunt));

    const follow = async () => {
        const reply = await get("hunt/watch", { id, after: log.last() }, signal);
        if (reply.progress.length || JSON.stringify(reply.hunt) !== JSON.stringify(hunt))
            report.show(await fetchReport());
        hunt = reply.hunt;
        log.add(reply.progress);
        state.show(hunt);
        news.show(newsOf(hunt));
        progress.replaceChildren(figures(hunt));
        stop.hidden = !canStop(hunt);
        return hunt.state !== "ended";
    };
    if (hunt.state !== "ended") view.every(PAUSE_MS, follow);
    return h(
        "div",
        { class: "stacked" },
        heading(hunt, state.place, stop),
        news.place,
        progress,
        report.verdict,
        report.allocators,
        card({ title: "Log" }, log.place),
        report.choice,
    );
}
