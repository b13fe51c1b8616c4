// A hunt's log, which follows its newest line unless one has scrolled away from it.

import { h } from "../../lib/dom.js";
import { plural, time } from "../../lib/format.js";

/** As many as the server keeps. */
const MOST_LINES = 500;

/** @param {Lh.HuntProgress} line */
function entry({ time: when, node, text, is_problem }) {
    return h(
        "p",
        { class: is_problem ? "problem" : null },
        h("time", { datetime: when, title: time(when) }, time(when).split(" ")[1]),
        h(
            "span",
            null,
            is_problem && h("span", { class: "unseen" }, "Problem: "),
            node && h("b", null, `${node}: `),
            text,
        ),
    );
}

export function huntLog() {
    const lines = h("div");
    // The style sheet reverses the column, which is what keeps it scrolled to its end.
    const place = h("div", { class: "log", role: "log", tabindex: 0, "aria-label": "Log" }, lines);
    let last = 0;
    /** @param {Lh.HuntProgress[]} progress */
    const add = (progress) => {
        for (const line of progress) {
            const lost = line.number - last - 1;
            if (lost > 0)
                lines.append(entry({ ...line, node: null, is_problem: false, text: gap(lost) }));
            lines.append(entry(line));
            last = line.number;
        }
        while (lines.childElementCount > MOST_LINES + 1) lines.firstElementChild?.remove();
    };
    return { place, add, last: () => last };
}

/** @param {number} lost */
function gap(lost) {
    return `(No longer kept: ${plural(lost, "earlier line")}.)`;
}
