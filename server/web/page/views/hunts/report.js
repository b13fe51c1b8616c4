// What a hunt found, why it looked there, and what it did to each process.

import { allocatorsCard } from "../../components/allocators.js";
import { badge } from "../../components/badge.js";
import { findingList } from "../../components/finding_list.js";
import { card, notes } from "../../components/layout.js";
import { live } from "../../components/live.js";
import { empty } from "../../components/states.js";
import { table } from "../../components/table.js";
import { h } from "../../lib/dom.js";
import { UNKNOWN, duration, plural, rate } from "../../lib/format.js";
import { link } from "../../lib/link.js";
import { nodePath, processPath } from "../../lib/paths.js";
import { scopeOf } from "../../lib/scope.js";

const WENT_WRONG = ["refused", "missing", "putting_back", "ended"];

/** @param {Lh.HuntProcess} process */
const wentWrong = ({ state }) => WENT_WRONG.includes(state);

/** @param {Lh.HuntReport} report */
function verdictOf({ hunt, findings, findings_total, truncated, notes: remarks }) {
    const service = hunt.service ?? hunt.select.service;
    const scope = { ...scopeOf(hunt.select), service, until: hunt.ended };
    const hasEnded = hunt.state === "ended";
    return { findings, findings_total, truncated, notes: remarks, scope, hasEnded };
}

/** @param {ReturnType<typeof verdictOf>} verdict */
function verdictCard(verdict) {
    const { findings, scope, hasEnded } = verdict;
    return card(
        { title: hasEnded ? "Findings" : "Findings so far", flush: true },
        !findings.length &&
            (hasEnded
                ? empty("It named no leak")
                : empty("Nothing yet", "It judges after each round of snapshots.")),
        findingList(verdict, scope),
    );
}

/** @param {Lh.HuntProcess} process */
function pausesOf({ graphs, longest_pause_us }) {
    if (!graphs) return null;
    const longest = duration(Math.ceil((longest_pause_us ?? 0) / 1000));
    return `paused ${plural(graphs, "time")}, at most ${longest}`;
}

/** @param {Lh.HuntProcess[]} processes */
function processTable(processes) {
    return table({
        caption: "Processes of the hunt",
        rows: processes.toSorted((a, b) => Number(wentWrong(b)) - Number(wentWrong(a))),
        columns: [
            {
                title: "Node",
                cell: (row) => link(nodePath(row.node), row.node),
                sort: (row) => row.node,
            },
            { title: "Pid", cell: (row) => link(processPath(row.node, row.pid), row.pid) },

            {
                title: "Role",
                wide: true,
                cell: (row) => (row.role === "unknown" ? UNKNOWN : row.role),
            },
            {
                title: "State",
                cell: (row) => [
                    badge(row.state.replace("_", " "), wentWrong(row) ? "warning" : "neutral"),
                    " ",
                    h("span", { class: "muted" }, row.reason ?? pausesOf(row)),
                ],
                sort: (row) => row.state,
            },
            {
                title: "Growth when chosen",
                numeric: true,
                wide: true,
                cell: (row) => rate(row.bytes_per_hour),
                sort: (row) => row.bytes_per_hour,
            },
        ],
    });
}

/** @param {Lh.HuntReport} report */
const choiceOf = ({ choice, processes, missing }) => ({ choice, processes, missing });

/** @param {ReturnType<typeof choiceOf>} parts */
function choiceCards({ choice, processes, missing }) {
    return [
        choice.length + processes.length > 0 &&
            card(
                { title: "Where it looked", flush: true },
                notes(choice),
                processes.length > 0 && processTable(processes),
            ),
        missing.length > 0 &&
            card(
                { title: "Missing nodes", flush: true },
                table({
                    caption: "Missing nodes",
                    rows: missing,
                    columns: [
                        { title: "Node", cell: (row) => link(nodePath(row.node), row.node) },
                        { title: "Why", cell: (row) => row.reason },
                    ],
                }),
            ),
    ];
}

/** @param {Lh.HuntReport} first */
export function huntReport(first) {
    const verdict = live(verdictOf(first), verdictCard);
    const allocators = live(first.allocations, (allocations) => allocatorsCard(allocations));
    const choice = live(choiceOf(first), choiceCards);
    /** @param {Lh.HuntReport} report */
    const show = (report) => {
        verdict.show(verdictOf(report));
        allocators.show(report.allocations);
        choice.show(choiceOf(report));
    };
    return { verdict: verdict.place, allocators: allocators.place, choice: choice.place, show };
}
