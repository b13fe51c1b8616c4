// The sections of a schedule's report, in the words of `leakhound schedule report`.

import { scopedCard } from "../../components/finding_list.js";
import { card, notes } from "../../components/layout.js";
import { diffTable } from "../../components/stack_tables.js";
import { empty } from "../../components/states.js";
import { table } from "../../components/table.js";
import { h } from "../../lib/dom.js";
import { UNKNOWN, count, duration, size, sizeChange, time } from "../../lib/format.js";
import { link } from "../../lib/link.js";
import { nodePath, servicePath, withQuery } from "../../lib/paths.js";
import { scopeOf } from "../../lib/scope.js";

/** @type {Record<Lh.ReportedLeak["status"], string>} */
const HEADINGS = {
    new: "New leaks",
    continuing: "Continuing leaks",
    fixed: "Fixed leaks",
    unconfirmed: "Unconfirmed leaks",
    muted: "Muted leaks",
};

/**
 * @param {number} shown
 * @param {number | null} total
 */
function cutNote(shown, total) {
    return total !== null && total > shown && notes([`These are ${shown} of ${count(total)}.`]);
}

/**
 * @param {Lh.ScheduleReport} report
 * @param {Lh.Finding} finding
 */
function linkedCard({ select, time: until }, finding) {
    return scopedCard(finding, { ...scopeOf(select), until });
}

/**
 * @param {Lh.ScheduleReport} report
 * @param {Lh.ReportedLeak} leak
 */
function leakEntry(report, { finding, previous_live_bytes: previous, first_reported, remark }) {
    const ageMs = Date.parse(report.time ?? first_reported) - Date.parse(first_reported);
    const history = [
        previous !== null && `${size(previous)} last time`,
        ageMs > 0 && `first reported ${duration(ageMs)} earlier`,
        remark,
    ].filter(Boolean);
    const entry = linkedCard(report, finding);
    if (history.length)
        entry.firstElementChild?.append(h("p", { class: "muted" }, history.join(" · ")));
    return entry;
}

/** @param {Lh.ScheduleReport} report */
export function leakCards(report) {
    const cards = Object.entries(HEADINGS).map(([status, title]) => {
        const leaks = report.leaks.filter((leak) => leak.status === status);
        const entries = leaks.map((leak) => leakEntry(report, leak));
        return entries.length > 0 && card({ title, flush: true }, entries);
    });
    const reported = new Set(report.leaks.map(({ finding }) => finding.id));
    const suspects = report.findings
        .filter(({ verdict, id }) => verdict === "suspect" && !reported.has(id))
        .map((finding) => linkedCard(report, finding));
    const head = { title: "Suspects", hint: "Not certain yet", flush: true };
    return [...cards, suspects.length > 0 && card(head, suspects)];
}

/** @param {Lh.ScheduleReport} report */
export function changesCard({ changes, changes_total, previous_report_id, services, ...report }) {
    if (!previous_report_id || !services.length) return null;
    const head = { title: "Largest changes", hint: "Since the previous run", flush: true };
    if (!changes.length) return card(head, empty("No stack changed by more than sampling noise"));
    const range = { since: report.previous_time, until: report.time };
    const flameOf = (/** @type {string} */ service, /** @type {string | null} */ kind) =>
        link(
            withQuery(servicePath(service), { tab: "flame", compare: "times", kind, ...range }),
            service,
        );
    const stacks = changes.map(({ service, stack, managed }) => ({
        ...stack,
        service,
        kind: managed ? "managed" : null,
    }));
    return card(
        head,
        diffTable({ stacks }, [
            { title: "Service", cell: (row) => flameOf(row.service, row.kind) },
        ]),
        cutNote(changes.length, changes_total),
    );
}

/** @param {Lh.ScheduleReport} report */
export function missingCard({ missing_nodes: rows, missing_nodes_total: total }) {
    if (!rows.length) return null;
    const nodes = table({
        caption: "Missing nodes",
        rows,
        pageSize: 10,
        columns: [
            { title: "Node", cell: (row) => link(nodePath(row.node), row.node) },
            { title: "Why", cell: (row) => row.reason },
            { title: "Last heard", wide: true, cell: (row) => time(row.last_seen) },
        ],
    });
    return card({ title: "Missing nodes", flush: true }, nodes, cutNote(rows.length, total));
}

/** @param {Lh.ReportedService} service */
function heapChange({ live_bytes: now, previous_live_bytes: before }) {
    return now === null || before === null ? null : now - before;
}

/** @param {Lh.ReportedService} service */
function processesInWords({ processes, processes_started: started, processes_ended: ended }) {
    const churn = ` (${count(started)} started, ${count(ended)} ended)`;
    return [count(processes), Boolean(started || ended) && h("span", { class: "muted" }, churn)];
}

/** @param {Lh.ReportedService} service */
function versionsInWords({ versions, previous_versions: previous }) {
    const [now, before] = [versions.join(", "), previous.join(", ")];
    return now && before && now !== before ? `${before} became ${now}` : now || UNKNOWN;
}

const MANAGED_COLUMN = {
    title: "Managed heap",
    numeric: true,
    cell: (/** @type {Lh.ReportedService} */ row) => size(row.managed_bytes),
};

/** @param {Lh.ScheduleReport} report */
export function servicesCard({ services }) {
    if (!services.length) return null;
    const rows = table({
        caption: "Services",
        rows: services,
        columns: [
            {
                title: "Service",
                cell: (row) => link(servicePath(row.service), row.service),
                sort: (row) => row.service,
            },
            { title: "Version", wide: true, cell: versionsInWords },
            { title: "Processes", wide: true, cell: processesInWords },
            {
                title: "Heap",
                numeric: true,
                cell: (row) => (row.processes ? size(row.live_bytes) : "no snapshot"),
                sort: (row) => row.live_bytes,
            },
            {
                title: "Change",
                numeric: true,
                cell: (row) => sizeChange(heapChange(row)),
                sort: heapChange,
            },
            ...(services.some((row) => row.managed_bytes !== null) ? [MANAGED_COLUMN] : []),
        ],
    });
    return card({ title: "Services", flush: true }, rows);
}
