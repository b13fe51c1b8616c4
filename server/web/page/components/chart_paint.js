// What a time chart has besides its lines: axes, marks and a limit.

import { DAY_MS, MINUTE_MS, SECOND_MS, size, time } from "../lib/format.js";

/** @typedef {import("../vendor/uPlot.esm.js")} Plot */
/** @typedef {{time: string | number, label?: string}} Mark without a label, a tick on the axis */

const FONT_PX = 11;
const POWERS_OF_TWO = Array.from({ length: 60 }, (_, power) => 2 ** power);
const dayInWords = new Intl.DateTimeFormat("en-US", { month: "short", day: "numeric" });

/**
 * A canvas cannot refer to the style sheet, so it is given the value under the present theme.
 * @param {string} name
 */
export function token(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/**
 * @param {number} unixMs
 * @param {number} stepMs between ticks
 */
function tickOf(unixMs, stepMs) {
    const clock = time(unixMs).slice(-"00:00:00".length);
    if (stepMs >= DAY_MS || clock === "00:00:00") return dayInWords.format(unixMs);
    if (stepMs < SECOND_MS && unixMs % SECOND_MS) return "";
    return stepMs < MINUTE_MS ? clock : clock.slice(0, "00:00".length);
}

/**
 * @param {(value: number) => string} format
 * @returns {import("../vendor/uPlot.esm.js").Axis[]}
 */
export function axesOf(format) {
    const shared = { font: `${FONT_PX}px ${token("--font")}`, stroke: () => token("--muted") };
    const rule = { stroke: () => token("--grid"), width: 1 };
    return [
        {
            ...shared,
            size: 28,
            space: 76,
            grid: { show: false },
            ticks: { ...rule, size: 5 },
            values: (_plot, ticks, _axis, _space, step) => ticks.map((tick) => tickOf(tick, step)),
        },
        {
            ...shared,
            size: 62,
            space: 40,
            grid: rule,
            ticks: { show: false },
            ...(format === size && { incrs: POWERS_OF_TWO }),
            values: (_plot, ticks) => ticks.map((tick) => format(tick)),
        },
    ];
}

/**
 * @param {Plot} plot
 * @param {string} color
 * @param {(pen: CanvasRenderingContext2D, pixel: number) => void} draw
 */
function withPen({ ctx }, color, draw) {
    ctx.save();
    ctx.strokeStyle = ctx.fillStyle = token(color);
    ctx.lineWidth = devicePixelRatio;
    ctx.font = `600 ${FONT_PX * devicePixelRatio}px ${token("--font")}`;
    ctx.textAlign = "left";
    ctx.textBaseline = "bottom";
    ctx.setLineDash([3 * devicePixelRatio, 3 * devicePixelRatio]);
    ctx.beginPath();
    draw(ctx, devicePixelRatio);
    ctx.restore();
}

/**
 * A label that would run into the one before it is left out.
 * @param {Plot} plot
 * @param {Mark[]} marks
 */
export function drawMarks(plot, marks) {
    const { left, top, width, height } = plot.bbox;
    const placed = marks
        .map(({ time, label }) => ({
            label,
            x: plot.valToPos(new Date(time).getTime(), "x", true),
        }))
        .filter(({ x }) => x >= left && x <= left + width)
        .sort((a, b) => a.x - b.x);
    withPen(plot, "--muted", (pen, pixel) => {
        const bottom = top + height;
        let free = 0;
        for (const { x, label } of placed) {
            pen.beginPath();
            if (!label) {
                pen.moveTo(x - 4 * pixel, bottom + 7 * pixel);
                pen.lineTo(x, bottom + pixel);
                pen.lineTo(x + 4 * pixel, bottom + 7 * pixel);
                pen.fill();
                continue;
            }
            pen.moveTo(x, top);
            pen.lineTo(x, bottom);
            pen.stroke();
            const wide = pen.measureText(label).width;
            const start = Math.max(Math.min(x - wide / 2, left + width - wide), left);
            if (start < free) continue;
            pen.fillText(label, start, top - 3 * pixel);
            free = start + wide + 8 * pixel;
        }
    });
}

/**
 * @param {Plot} plot
 * @param {{value: number, label: string}} limit
 */
export function drawLimit(plot, { value, label }) {
    const { left, width } = plot.bbox;
    const y = Math.round(plot.valToPos(value, "y", true));
    withPen(plot, "--danger", (pen, pixel) => {
        pen.moveTo(left, y);
        pen.lineTo(left + width, y);
        pen.stroke();
        pen.fillText(label, left + (width - pen.measureText(label).width) / 2, y - 3 * pixel);
    });
}
