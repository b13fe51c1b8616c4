// A self-contained report: draws the replies that the file holds, in place of its plain text.
// server/dossier/ writes the file.

import { notes } from "../components/layout.js";
import { fill, h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { themeSwitch } from "../theme.js";
import { findings } from "./findings.js";
import { changeCards, liveCards } from "./memory.js";

/**
 * A reply is null if the report is of something else, or had no room for it.
 * @typedef {object} Replies
 * @property {Lh.LeaksReply | null} leaks
 * @property {Lh.TopReply | null} top
 * @property {Lh.DiffReply | null} diff
 * @property {Lh.FlameReply | null} flame of `top` or `diff`
 * @property {{show: Lh.ShowReply | null, flame: Lh.FlameReply | null}[]} cases
 * @property {number} left_out how many replies had no room
 */

const LEFT_OUT = "Some parts were left out to limit the file’s size. Its text is at the end.";

/** The charts are in the reader's zone, so the times above them must be, and must say so. */
function localizeTimes() {
    const zones = new Intl.DateTimeFormat("en-GB", { timeZoneName: "short" });
    for (const element of document.querySelectorAll("time")) {
        const when = element.textContent ?? "";
        const zone = zones.formatToParts(new Date(when)).at(-1)?.value;
        element.dateTime = when;
        fill(element, `${time(when)} ${zone}`);
    }
}

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {Replies} */
const { leaks, top, diff, flame, cases, left_out } = JSON.parse(part("#replies").textContent ?? "");
part(".top-bar").append(themeSwitch());
localizeTimes();
const unsaid = top?.notes.filter((note) => !leaks?.notes.includes(note)) ?? [];
fill(
    part("#contents"),
    left_out > 0 && h("p", { class: "callout caution" }, LEFT_OUT),
    findings(leaks, cases),
    diff && changeCards(diff, flame),
    top && top.processes > 0 && liveCards(top, flame),
    leaks?.processes !== 0 && notes([...unsaid, ...(diff?.notes ?? [])]),
    left_out > 0 && part("#contents pre"),
);
