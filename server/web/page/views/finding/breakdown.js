// A finding's live memory by age, by size, and by who calls whom.

import { bars } from "../../components/bars.js";
import { card } from "../../components/layout.js";
import { h } from "../../lib/dom.js";
import { blamedName, kindWords } from "../../lib/finding_words.js";
import { count, plural, share, size } from "../../lib/format.js";
import { frameName, framePlace } from "../../lib/names.js";

const NEIGHBOURS_SHOWN = 8;
const AGE_UNITS = [
    { seconds: 86400, name: "days" },
    { seconds: 3600, name: "hours" },
    { seconds: 60, name: "minutes" },
];

/** @param {Lh.ShowReply} reply */
export function agesCard({ ages, unknown_age_bytes }) {
    const hint = "A leak has every age, a cache the young, start-up the old";
    const unknown =
        unknown_age_bytes > 0 &&
        h("p", { class: "muted" }, `${size(unknown_age_bytes)} is of unknown age.`);
    const oldest = ages.at(-1)?.to_seconds;
    if (!oldest) return null;
    const unit = AGE_UNITS.find(({ seconds }) => oldest >= 3 * seconds) ?? {
        seconds: 1,
        name: "seconds",
    };
    const inUnit = (/** @type {number} */ seconds) =>
        Number((seconds / unit.seconds).toPrecision(3));
    const highest = Math.max(...ages.map(({ live_bytes }) => live_bytes), 1);
    const bands = ages.map(({ from_seconds, to_seconds, live_bytes, processes }) => {
        const range = `${inUnit(from_seconds)}–${inUnit(to_seconds)}`;
        const words = `${range} ${unit.name} old: ${size(live_bytes)}, in ${plural(processes, "process")}`;
        const column = h(
            "span",
            { class: "column", style: { height: `${(100 * live_bytes) / highest}%` } },
            h("span", null, size(live_bytes)),
        );
        return h(
            "li",
            { title: words },
            h("span", { class: "unseen" }, words),
            h("span", { "aria-hidden": true }, column),
            h("span", { "aria-hidden": true }, range),
        );
    });
    return card(
        { title: "By age", hint },
        h(
            "figure",
            null,
            h("ol", { class: "histogram" }, bands),
            h("figcaption", null, `Age in ${unit.name}`),
        ),
        unknown,
    );
}

/** @param {Lh.SizeBand} band */
function sizesOf({ from_bytes, below_bytes }) {
    if (!from_bytes) return below_bytes === null ? "unknown" : `under ${size(below_bytes)}`;
    return below_bytes === null
        ? `${size(from_bytes)} and up`
        : `${size(from_bytes)} to ${size(below_bytes)}`;
}

/**
 * @param {string} title
 * @param {Lh.Neighbour[]} neighbours
 * @param {number} total
 * @param {string} withoutFrame
 */
function side(title, neighbours, total, withoutFrame) {
    const entries = neighbours
        .slice(0, NEIGHBOURS_SHOWN)
        .map(({ frame, live_bytes, share: part }) => ({
            label: frame
                ? h(
                      "span",
                      { class: "mono", title: frame.function },
                      frameName(frame),
                      " ",
                      h("span", { class: "muted" }, framePlace(frame)),
                  )
                : h("span", { class: "muted" }, withoutFrame),
            value: part ?? 0,
            text: [size(live_bytes), h("span", { class: "muted" }, ` · ${share(part)}`)],
        }));
    const more = total - entries.length;
    return (
        entries.length > 0 && [
            h("h3", null, title),
            bars(entries, 1),
            more > 0 && h("p", { class: "muted" }, `and ${count(more)} more`),
        ]
    );
}

/** @param {Lh.ShowReply} reply */
export function neighboursCard(reply) {
    const { finding, callers, callees, elsewhere_bytes, sizes } = reply;
    if (!callers.length && !callees.length) return null;
    const { unit } = kindWords(finding);
    const verb = {
        block: "allocates",
        object: "allocates",
        mapping: "maps them",
        thread: "starts them",
    }[unit];
    const bands = sizes.map((band) => ({
        label: sizesOf(band),
        value: band.live_bytes,
        text: size(band.live_bytes),
    }));
    return card(
        {
            title: "Callers and callees",
            hint: ["Of ", h("span", { class: "mono" }, blamedName(finding))],
        },
        h(
            "div",
            { class: "breakdown" },
            side("Called by", callers, reply.callers_total, "none recorded"),
            side("Calls", callees, reply.callees_total, `it ${verb} directly`),
            elsewhere_bytes > 0 &&
                h(
                    "p",
                    { class: "muted" },
                    `Another ${size(elsewhere_bytes)} is in merged stacks that lack this function.`,
                ),
            sizes.some(({ from_bytes, below_bytes }) => from_bytes ?? below_bytes) && [
                h("h3", null, `For ${unit}s of`),
                bars(
                    bands,
                    sizes.reduce((sum, band) => sum + band.live_bytes, 0),
                ),
            ],
        ),
    );
}
