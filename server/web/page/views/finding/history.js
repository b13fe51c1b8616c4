import { stateBadge } from "../../components/finding_card.js";
import { card } from "../../components/layout.js";
import { table } from "../../components/table.js";
import { h } from "../../lib/dom.js";
import { time } from "../../lib/format.js";

/** @type {import("../../components/table.js").Column<Lh.FindingChange>[]} */
const columns = [
    { title: "When", cell: (change) => h("time", { datetime: change.time }, time(change.time)) },
    { title: "State", cell: stateBadge, wide: true },
    { title: "What", cell: (change) => change.what },
    {
        title: "Who",
        cell: (change) => change.user ?? h("span", { class: "muted" }, "the server"),
        wide: true,
    },
];

/**
 * @param {Lh.FindingsHistoryReply} history
 * @param {import("../../router.js").View} view
 */
export function historyCard({ changes, truncated }, view) {
    const keep = { view, key: "history" };
    return card(
        { title: "History", hint: truncated && "Some early changes were dropped", flush: true },
        table({ caption: "History", rows: [...changes].reverse(), columns, pageSize: 8, keep }),
    );
}
