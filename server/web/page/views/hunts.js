// The hunts: those under way, then the rest, newest first.

import { get } from "../api.js";
import { card, pageHeader } from "../components/layout.js";
import { live } from "../components/live.js";
import { empty } from "../components/states.js";
import { table } from "../components/table.js";
import { h } from "../lib/dom.js";
import { SECOND_MS, UNKNOWN, count, duration, time } from "../lib/format.js";
import { link } from "../lib/link.js";
import { huntPath } from "../lib/paths.js";
import { isOperator } from "../session.js";
import { huntButton } from "./hunts/start.js";
import { elapsedMs, foundInWords, huntBadge } from "./hunts/words.js";

const REFRESH_MS = 3 * SECOND_MS;

/** @type {import("../components/table.js").Column<Lh.Hunt>[]} */
const COLUMNS = [
    {
        title: "Hunt",
        cell: ({ id, service }) => link(huntPath(id), service ? `${id} · ${service}` : id),
    },
    { title: "State", cell: huntBadge },
    { title: "Found", cell: (hunt) => foundInWords(hunt) || UNKNOWN },
    { title: "Started", wide: true, cell: (hunt) => time(hunt.started) },
    { title: "By", wide: true, cell: (hunt) => hunt.cause ?? hunt.started_by },
    {
        title: "Nodes",
        numeric: true,
        wide: true,
        cell: (hunt) => `${count(hunt.nodes_sampled)} of ${count(hunt.nodes_total)}`,
    },
    {
        title: "Took",
        numeric: true,
        wide: true,
        cell: (hunt) => (hunt.ended ? duration(elapsedMs(hunt)) : UNKNOWN),
    },
];

/**
 * @param {import("../router.js").View} view
 * @param {Lh.Hunt[]} hunts
 */
function list(view, hunts) {
    const advice = isOperator()
        ? "Start one when a service grows and no finding explains it."
        : "An operator can start one, and you can then follow it here.";
    if (!hunts.length) return empty("No hunt yet", advice);
    const rows = hunts.toSorted(
        (a, b) => Number(a.state === "ended") - Number(b.state === "ended"),
    );
    return table({ caption: "Hunts", rows, columns: COLUMNS, keep: { view, key: "hunts" } });
}

/** @param {import("../router.js").View} view */
export async function render(view) {
    view.setTitle("Hunts");
    const load = async () => (await get("hunt/list", { limit: 0 }, view.signal)).hunts;
    const hunts = live(await load(), (rows) => list(view, rows));
    view.every(REFRESH_MS, async () => hunts.show(await load()));
    return h(
        "div",
        { class: "stacked" },
        pageHeader({
            title: "Hunts",
            subtitle: "A hunt samples a service on a few nodes until the leak is named.",
            actions: huntButton(view, {}, "primary"),
        }),
        card({ title: "Under way and recent", flush: true }, hunts.place),
    );
}
