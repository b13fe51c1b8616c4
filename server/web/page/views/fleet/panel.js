// A card of the fleet view, which loads by itself, can be filtered and is kept up to date.

import { filterBox } from "../../components/fields.js";
import { card, notes } from "../../components/layout.js";
import { isInUse } from "../../components/live.js";
import { empty, later } from "../../components/states.js";
import { fill, h } from "../../lib/dom.js";

/** @typedef {import("../../lib/dom.js").Child} Child */

/** Fewer rows are taken in at a glance. */
const FEWEST_ROWS_TO_FILTER = 9;

/**
 * @template Row
 * @param {import("../../router.js").View} view
 * @param {object} parts
 * @param {string} parts.title
 * @param {string} parts.key of its filter in the address, and a plural noun
 * @param {string} [parts.hint]
 * @param {Child} [parts.actions]
 * @param {() => Promise<{rows: Row[], notes?: string[]}>} parts.load
 * @param {(row: Row) => (string | null | undefined)[]} parts.wordsOf what the filter looks at
 * @param {(rows: Row[]) => Child} parts.draw
 * @param {() => Child} parts.drawEmpty
 */
export function panel(view, { title, key, hint, actions, load, wordsOf, draw, drawEmpty }) {
    /** @type {Awaited<ReturnType<typeof load>> | undefined} */
    let loaded;
    const body = h("div");
    const filter = filterBox(`Filter ${key}`, view.query.get(key) ?? "", (text) => {
        view.setQuery({ [key]: text, [`${key}_page`]: null });
        redraw();
    });
    filter.hidden = true;

    function redraw() {
        if (!loaded) return;
        const wanted = filter.value.toLowerCase().split(" ");
        const rows = loaded.rows.filter((row) => {
            const text = wordsOf(row).join(" ").toLowerCase();
            return wanted.every((word) => text.includes(word));
        });
        filter.hidden &&= !filter.value && loaded.rows.length < FEWEST_ROWS_TO_FILTER;
        const instead = () =>
            loaded?.rows.length ? empty(`No ${key} match “${filter.value}”`) : drawEmpty();
        fill(body, rows.length ? draw(rows) : instead(), notes(loaded.notes ?? []));
    }

    const content = later(view.signal, async () => {
        loaded = await load();
        redraw();
        return body;
    });
    return {
        element: card({ title, hint, actions: [filter, actions], flush: true }, content),
        async refresh() {
            const fresh = await load();
            if (
                isInUse(body) ||
                (body.isConnected && JSON.stringify(fresh) === JSON.stringify(loaded))
            )
                return;
            loaded = fresh;
            redraw();
            if (!body.isConnected) fill(content, body);
        },
    };
}
