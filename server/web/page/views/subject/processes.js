// What `ps --all` says of a scope: how well each process is seen, and how those that ended did.

import { get } from "../../api.js";
import { badge } from "../../components/badge.js";
import { empty, later } from "../../components/states.js";
import { table } from "../../components/table.js";
import { h } from "../../lib/dom.js";
import { SECOND_MS, UNKNOWN, duration, plural, size, time } from "../../lib/format.js";
import { link } from "../../lib/link.js";
import { nodePath, processPath, servicePath, withQuery } from "../../lib/paths.js";
import { panel } from "../fleet/panel.js";

/** @typedef {import("../../components/table.js").Column<Lh.Process>} Column */
/** @typedef {import("../../lib/scope.js").Scope} Scope */

const MOST_UNPROBED = 2000;
const TONES = /** @type {const} */ ({ full: "good", partial: "warning", none: "neutral" });

/** @param {Lh.Process} process */
export const coverageBadge = ({ coverage }) => badge(coverage, TONES[coverage]);

/** @param {Lh.Process} process */
export const ageOf = ({ age_seconds: age }) => duration(age === null ? null : age * SECOND_MS);

/** @param {Lh.Process} process */
export function endOf({ exit_reason: reason }) {
    const isViolent = /oom|SIG(SEGV|ABRT|BUS|ILL|FPE|KILL)/i.test(reason ?? "");
    return h("span", { class: isViolent ? "urgent" : null }, reason ?? "unknown");
}

/** @param {Lh.Process} process */
const pathOf = ({ node, pid }) => processPath(node, pid);

/**
 * A pid stands for the latest program to have it, so a link to an earlier one says until when.
 * @param {Scope} scope
 * @param {Lh.Process[]} processes
 * @returns {Column[]}
 */
function nameColumns(scope, processes) {
    const latest = new Map(
        processes
            .toSorted(latestFirst)
            .reverse()
            .map((one) => [pathOf(one), one]),
    );
    /** @param {Lh.Process} row */
    const addressOf = (row) => {
        const until = latest.get(pathOf(row)) === row ? scope.until : row.ended;
        return withQuery(pathOf(row), { since: scope.since, until });
    };
    /** @type {Column} */
    const node = {
        title: "Node",
        cell: (row) => link(nodePath(row.node), row.node),
        sort: (row) => row.node,
    };
    /** @type {Column} */
    const service = {
        title: "Service",
        cell: (row) => link(servicePath(row.service), row.service),
        sort: (row) => row.service,
    };
    return [
        scope.service ? node : service,
        {
            title: "Pid",
            cell: (row) => (row.pid ? link(addressOf(row), row.pid) : UNKNOWN),
            sort: (row) => row.pid,
        },
        {
            title: "Version",
            wide: true,
            cell: (row) => row.version ?? UNKNOWN,
            sort: (row) => row.version,
        },
    ];
}

/**
 * @param {string} title
 * @param {"live_bytes" | "private_bytes" | "peak_bytes"} key
 * @param {boolean} wide
 * @returns {Column}
 */
function sizeColumn(title, key, wide) {
    return { title, numeric: true, wide, cell: (row) => size(row[key]), sort: (row) => row[key] };
}

/** @type {Column} */
const AGE = {
    title: "Age",
    numeric: true,
    wide: true,
    cell: ageOf,
    sort: (row) => row.age_seconds,
};

/** @type {Column[]} */
const RUNNING = [
    { title: "Sampling", wide: true, cell: (row) => (row.imported ? "imported" : row.mode) },
    {
        title: "Coverage",
        cell: (row) => [
            coverageBadge(row),
            " ",
            h("span", { class: "muted wide" }, reasonsOf(row)),
        ],
        sort: (row) => row.coverage,
    },
    AGE,
    sizeColumn("Heap", "live_bytes", true),
    sizeColumn("Private", "private_bytes", false),
];

/** @type {Column[]} */
const ENDED = [
    { title: "Ended", wide: true, cell: (row) => time(row.ended), sort: (row) => row.ended },
    { title: "Ended by", cell: endOf, sort: (row) => row.exit_reason },
    AGE,
    sizeColumn("Peak", "peak_bytes", false),
];

/** @param {Lh.Process} process */
function wordsOf({ node, pid, service, version, command, coverage, reason, exit_reason }) {
    return [node, String(pid), service, version, command, coverage, reason, exit_reason];
}

/**
 * Those that run, and then the rest by their end.
 * @param {Lh.Process} a
 * @param {Lh.Process} b
 */
export function latestFirst(a, b) {
    return (
        Number(b.state === "running") - Number(a.state === "running") ||
        Date.parse(b.ended ?? b.started) - Date.parse(a.ended ?? a.started)
    );
}

/** @param {Lh.PsReply} reply */
function runningOf({ processes, truncated, unprobed_total: total, notes }) {
    const cut = `Of ${plural(total, "process")} with no probe, only the largest are listed.`;
    const rows = processes.filter(({ state }) => state === "running");
    return { rows, notes: truncated ? [cut, ...notes] : notes };
}

/** @param {Lh.PsReply} reply */
function endedOf({ processes }) {
    const rows = processes.filter(({ state }) => state === "exited");
    return { rows: rows.sort(latestFirst) };
}

/**
 * @param {import("../../router.js").View} view
 * @param {Scope} scope
 */
export function processLists(view, scope) {
    return later(view.signal, async () => {
        const query = { ...scope, all: true, limit: MOST_UNPROBED };
        const reply = await get("ps", query, view.signal);
        const lists = [
            { title: "Running", key: "processes", more: RUNNING, listed: runningOf(reply) },
            { title: "Ended", key: "exits", more: ENDED, listed: endedOf(reply) },
        ].map(({ title, key, more, listed }) => {
            const columns = [...nameColumns(scope, reply.processes), ...more];
            return panel(view, {
                title,
                key,
                load: async () => listed,
                wordsOf,
                draw: (rows) => table({ caption: title, rows, columns, keep: { view, key } }),
                drawEmpty: () => empty(more === ENDED ? "None has ended" : "None is running"),
            }).element;
        });
        return h("div", { class: "stacked" }, lists);
    });
}

/** @param {Lh.Process} process */
function reasonsOf({ reason, runtime_reason: lack }) {
    return [reason, lack && `no .NET counters: ${lack}`].filter(Boolean).join("; ");
}
