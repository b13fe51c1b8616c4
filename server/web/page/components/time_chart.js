// Lines over time, on uPlot. Drag to zoom and double-click to undo it; arrow keys read the values.

import { fill, h } from "../lib/dom.js";
import { size, time } from "../lib/format.js";
import uPlot from "../vendor/uPlot.esm.js";
import { axesOf, drawLimit, drawMarks, token } from "./chart_paint.js";

/**
 * @typedef {object} Line
 * @property {string} name
 * @property {readonly (readonly (string | number | null)[])[]} points
 *     each a time (RFC 3339 or Unix ms) and a value, which is null for a gap
 * @property {boolean} [faint] one of a crowd: thin, and not in the legend
 * @property {boolean} [dashed]
 * @property {number | "muted"} [color] of the palette; by its position if absent
 *
 * @typedef {object} Chart
 * @property {string} label what it shows, for those who cannot see it
 * @property {Line[]} series
 * @property {(value: number) => string} [format] of bytes if absent
 * @property {import("./chart_paint.js").Mark[]} [marks]
 * @property {{value: number, label: string}} [limit]
 * @property {number} [height]
 * @property {import("../lib/dom.js").Child} [legend] more entries, from `legendEntry`
 */

const COLORS = 8;
const MOST_READINGS = 8;

/** Room for a time that is centred on the right edge. */
const HALF_TICK_PX = 26;

/**
 * @param {Line} line
 * @param {number} index
 */
function colorOf({ color }, index) {
    return color === "muted" ? "--faint" : `--series-${(color ?? index) % COLORS}`;
}

/**
 * @param {import("../lib/dom.js").Child} text
 * @param {string} color the name of a token
 * @param {string} [look] "dashed", "thin", "release" or "restart"
 */
export function legendEntry(text, color, look = "") {
    const swatch = h("span", { class: `swatch ${look}`, style: { color: `var(${color})` } });
    return h("li", null, swatch, text);
}

/** @param {Line[]} series */
function dataOf(series) {
    const tables = series.map(({ points }) => [
        points.map(([when]) => new Date(when ?? 0).getTime()),
        points.map(([, value]) => value),
    ]);
    return uPlot.join(/** @type {uPlot.AlignedData[]} */ (tables));
}

/**
 * @param {uPlot} plot
 * @param {HTMLElement} tip
 * @param {Chart} chart
 */
function showReadings(plot, tip, { series, format = size }) {
    const { idx, left = 0 } = plot.cursor;
    tip.hidden = typeof idx !== "number" || left < 0;
    if (typeof idx !== "number") return;
    const readings = series.flatMap((line, i) => {
        const value = plot.data[i + 1]?.[idx];
        return typeof value === "number" ? [{ line, value, color: colorOf(line, i) }] : [];
    });
    readings.sort(
        (a, b) =>
            Number(a.line.faint ?? false) - Number(b.line.faint ?? false) || b.value - a.value,
    );
    const entries = readings
        .slice(0, MOST_READINGS)
        .map(({ line, value, color }) =>
            legendEntry([h("span", null, line.name), h("b", null, format(value))], color),
        );
    const more = readings.length - entries.length;
    fill(
        tip,
        h("p", null, time(plot.data[0][idx])),
        h("ul", null, entries),
        more > 0 && h("p", null, `and ${more} more`),
    );
    const isRight = left > plot.over.clientWidth / 2;
    tip.style.left = `${Math.max(isRight ? left - tip.offsetWidth - 12 : left + 12, 0)}px`;
}

/**
 * @param {uPlot} plot
 * @param {KeyboardEvent} event
 */
function stepCursor(plot, event) {
    const times = plot.data[0];
    const [at, last] = [plot.cursor.idx ?? times.length, times.length - 1];
    const index = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    const when = times[Math.min(Math.max(index, 0), last)] ?? 0;
    plot.setCursor({ left: Math.max(plot.valToPos(when, "x"), 0), top: 0 });
}

/**
 * So that a refresh leaves it alone.
 * @param {uPlot} plot
 */
function markZoom({ root, scales, data: [times] }) {
    const { min, max } = scales.x;
    root.classList.toggle(
        "zoomed",
        Number(min) > times[0] || Number(max) < times[times.length - 1],
    );
}

/**
 * @param {Chart} chart
 * @param {HTMLElement} tip
 * @returns {Omit<uPlot.Options, "width" | "height">}
 */
function optionsOf(chart, tip) {
    const { series, format = size, marks = [], limit } = chart;
    /** @type {uPlot.Range.Function} */
    const range = (_, low, high) => [
        Math.min(low, 0),
        1.08 * Math.max(high, limit?.value ?? 0) || 1,
    ];
    return {
        ms: 1,
        padding: [marks.some(({ label }) => label) ? 22 : 10, HALF_TICK_PX, 0, 0],
        legend: { show: false },
        cursor: { y: false, points: { show: false } },
        scales: { y: { range } },
        axes: axesOf(format),
        series: [
            {},
            ...series.map((line, i) => ({
                stroke: () => token(colorOf(line, i)),
                width: line.faint ? 1 : 2,
                alpha: line.faint ? 0.45 : 1,
                dash: line.dashed ? [6 * devicePixelRatio, 5 * devicePixelRatio] : undefined,
                points: { show: line.points.length === 1 },
            })),
        ],
        hooks: {
            drawAxes: [(plot) => drawMarks(plot, marks)],
            draw: [(plot) => limit && drawLimit(plot, limit)],
            setScale: [markZoom],
            setCursor: [(plot) => showReadings(plot, tip, chart)],
        },
    };
}

/**
 * @param {Chart} chart
 * @param {AbortSignal} [signal] ends it, as does taking it out of the page
 */
export function timeChart(chart, signal) {
    const { label, series, height = 260 } = chart;
    if (!series.some(({ points }) => points.length))
        return h("p", { class: "state" }, "Nothing was measured in this time range.");
    const tip = h("div", { class: "chart-tip", role: "status", hidden: true });
    const area = h("div", {
        class: "chart-area",
        tabindex: 0,
        role: "group",
        "aria-label": label,
        style: { height: `${height}px` },
    });
    /** @type {uPlot | undefined} */
    let plot;
    const repaint = () => plot?.redraw(false);
    const end = () => {
        observer.disconnect();
        removeEventListener("themechange", repaint);
        signal?.removeEventListener("abort", end);
        plot?.destroy();
        plot = undefined;
    };
    const observer = new ResizeObserver(() => {
        const width = area.clientWidth;
        if (plot && !area.isConnected) return end();
        if (!width) return;
        if (plot) return plot.setSize({ width, height });
        plot = new uPlot({ ...optionsOf(chart, tip), width, height }, dataOf(series), area);
        plot.over.append(tip);
        addEventListener("themechange", repaint);
    });
    observer.observe(area);
    signal?.addEventListener("abort", end);
    area.addEventListener("keydown", (event) => plot && stepCursor(plot, event));
    area.addEventListener("blur", () => plot?.setCursor({ left: -10, top: -10 }));
    const entries = series.map(
        (line, i) =>
            !line.faint && legendEntry(line.name, colorOf(line, i), line.dashed ? "dashed" : ""),
    );
    return h(
        "figure",
        { class: "chart" },
        area,
        h("ul", { class: "legend" }, entries, chart.legend),
    );
}
