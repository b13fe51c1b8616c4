// Counters as charts: those of one process or node together, or one counter across processes.

import { get } from "../../api.js";
import { choice } from "../../components/fields.js";
import { card, notes } from "../../components/layout.js";
import { empty, later } from "../../components/states.js";
import { timeChart } from "../../components/time_chart.js";
import { fill, h } from "../../lib/dom.js";
import { SECOND_MS, count, plural, size } from "../../lib/format.js";
import { GROUPS, counterTitle } from "./counter_titles.js";

/** @typedef {import("../../lib/scope.js").Scope} Scope */
/** @typedef {import("../../router.js").View} View */

/** As many as the palette has colours. */
const MOST_PROCESSES = 8;
const SMALL_HEIGHT = 180;

/** A limit much further off would flatten the line. */
const FARTHEST_LIMIT = 4;

/** @param {number} value */
const fraction = (value) => (value < 100 ? String(Number(value.toPrecision(3))) : count(value));

/** @param {Lh.Series} series */
function formatOf({ unit, cumulative }) {
    const plain = unit === "bytes" ? size : fraction;
    if (!cumulative) return plain;
    return (/** @type {number} */ value) => `${plain(value)}${unit === "ms" ? " ms" : ""}/s`;
}

/**
 * A total is drawn as its pace, or it would always be a ramp.
 * @param {Lh.Series} series
 */
function pointsOf({ points, cumulative }) {
    if (!cumulative) return points;
    return points.slice(1).map(([when, value], i) => {
        const ms = Date.parse(String(when)) - Date.parse(String(points[i][0]));
        const gain = Math.max(Number(value) - Number(points[i][1]), 0);
        return [when, ms > 0 ? (gain * SECOND_MS) / ms : null];
    });
}

/** @param {Lh.Series} series */
const lastOf = ({ points }) => Number(points.at(-1)?.[1]);

/** @param {Lh.Series} series */
const isUsed = ({ points }) => points.some(([, value]) => value);

/**
 * @param {import("./counter_titles.js").Group} group
 * @param {Lh.Series[]} own of one process or node
 * @param {AbortSignal} signal
 */
function groupCard({ title, lines, limit: bounding }, own, signal) {
    const find = (/** @type {string | undefined} */ name) => own.find((s) => s.counter === name);
    const drawn = Object.keys(lines)
        .flatMap((name) => find(name) ?? [])
        .filter(isUsed);
    if (!drawn.length) return null;
    const format = formatOf(drawn[0]);
    const bound = find(bounding);
    const word = bounding === "total_bytes" ? "Total" : "Limit";
    const limit = bound && { value: lastOf(bound), label: `${word}: ${format(lastOf(bound))}` };
    const isNear = limit && limit.value <= FARTHEST_LIMIT * Math.max(...drawn.map(lastOf));
    const series = drawn.map((one) => ({
        name: counterTitle(one.counter ?? one.name),
        points: pointsOf(one),
    }));
    const chart = { label: title, series, format, height: SMALL_HEIGHT };
    return card(
        { title, actions: limit && !isNear && h("span", { class: "muted" }, limit.label) },
        timeChart(isNear ? { ...chart, limit } : chart, signal),
    );
}

/**
 * @param {Lh.CountersReply} reply
 * @param {string} counter
 * @param {number | undefined} height
 * @param {AbortSignal} signal
 */
function acrossProcesses({ series, owners }, counter, height, signal) {
    const drawn = series.filter((one) => one.counter === counter && !owners[one.owner].is_node);
    const hasNodes = new Set(owners.map(({ node }) => node)).size > 1;
    const lines = drawn.map((one) => {
        const { node, service, pid } = owners[one.owner];
        const name = [hasNodes ? node : service, pid].filter(Boolean).join(" · ");
        return { name, points: pointsOf(one), color: one.owner };
    });
    const format = drawn[0] && formatOf(drawn[0]);
    return timeChart({ label: counterTitle(counter), series: lines, format, height }, signal);
}

/**
 * The titled counters that some process has, in the order of the groups.
 * @param {Lh.CountersReply} reply
 */
function countersOfProcesses({ series, owners }) {
    const used = series.filter((one) => !owners[one.owner].is_node && isUsed(one));
    const names = new Set(used.map(({ counter }) => counter));
    return GROUPS.flatMap(({ lines }) => Object.keys(lines)).filter((name) => names.has(name));
}

/** @param {Lh.CountersReply} reply */
function cutNotes({ owners, processes_total: total }) {
    const shown = owners.filter(({ is_node }) => !is_node).length;
    const cut = `These are the ${shown} of ${plural(total, "process")} that grew most.`;
    return shown < total ? [cut] : [];
}

/** @param {Lh.CountersReply} reply */
function noCounters(reply) {
    return empty("No counters in this time range", ...reply.notes);
}

/**
 * @param {Scope} scope
 * @param {AbortSignal} signal
 * @param {number} limit
 */
function load(scope, signal, limit = MOST_PROCESSES) {
    // A pid finds its latest program even if that has ended; `all` would add those before an exec.
    const all = Boolean(scope.service && !scope.pid);
    return get("counters", { ...scope, limit, all }, signal);
}

/**
 * One counter, which can be chosen, with a line for each process.
 * @param {View} view
 * @param {Scope} scope
 * @param {Lh.Point[]} meanHeap to draw if there are no counters
 */
export function trendCard(view, scope, meanHeap) {
    const chooser = h("div", { class: "row" });
    const body = later(view.signal, async () => {
        const reply = await load(scope, view.signal);
        const names = countersOfProcesses(reply);
        if (!names.length && meanHeap.length) {
            const label = "Live heap of the mean process";
            return timeChart({ label, series: [{ name: label, points: meanHeap }] }, view.signal);
        }
        if (!names.length) return noCounters(reply);
        const chart = h("div");
        const draw = (/** @type {string} */ name) =>
            fill(chart, acrossProcesses(reply, name, undefined, view.signal));
        const current = names.find((name) => name === view.query.get("counter")) ?? names[0];
        const options = names.map((name) => [name, counterTitle(name)]);
        const choose = (/** @type {string} */ counter) => {
            view.setQuery({ counter });
            draw(counter);
        };
        fill(chooser, choice("Counter", "counter", options, current, choose));
        return h("div", { class: "stacked" }, draw(current), notes(cutNotes(reply)));
    });
    return card({ title: "Over time", actions: chooser }, body);
}

/**
 * The main counter of each group, with a line for each process.
 * @param {Scope} scope
 * @param {AbortSignal} signal
 */
export function comparedCounters(scope, signal) {
    return later(signal, async () => {
        const reply = await load(scope, signal);
        const mains = new Set(GROUPS.map(({ lines }) => Object.keys(lines)[0]));
        const cards = countersOfProcesses(reply)
            .filter((name) => mains.has(name))
            .map((name) =>
                card(
                    { title: counterTitle(name) },
                    acrossProcesses(reply, name, SMALL_HEIGHT, signal),
                ),
            );
        if (!cards.length) return noCounters(reply);
        const charts = h("div", { class: "columns" }, cards);
        return h("div", { class: "stacked" }, notes(cutNotes(reply)), charts, notes(reply.notes));
    });
}

/**
 * Every group of the scope's process or, without a pid, of its node.
 * @param {Scope} scope
 * @param {AbortSignal} signal
 */
export function ownCounters(scope, signal) {
    return later(signal, async () => {
        const reply = await load(scope, signal, 1);
        const own = reply.series.filter((one) => reply.owners[one.owner].is_node === !scope.pid);
        const cards = GROUPS.flatMap((group) => groupCard(group, own, signal) ?? []);
        if (!cards.length) return noCounters(reply);
        const charts = h("div", { class: "columns" }, cards);
        return h("div", { class: "stacked" }, charts, notes(reply.notes));
    });
}
