import { svg } from "../lib/dom.js";

const WIDTH = 112;
const HEIGHT = 24;
const MARGIN = 3;

/** The height stands for at least this share of the peak, so that a level line looks level. */
const LEAST_SPAN = 0.1;

/**
 * @param {readonly (number | null)[]} values evenly spaced; null where none is known
 * @param {string} label what it shows, for those who cannot see it
 */
export function sparkline(values, label) {
    const known = values.filter((value) => value !== null);
    const [low, high] = [Math.min(...known), Math.max(...known)];
    const span = Math.max(high - low, LEAST_SPAN * Math.abs(high)) || 1;
    const points = values.flatMap((value, i) => {
        if (value === null) return [];
        const x = MARGIN + ((WIDTH - 2 * MARGIN) * i) / Math.max(values.length - 1, 1);
        const y = HEIGHT / 2 - ((HEIGHT - 2 * MARGIN) * (value - (low + high) / 2)) / span;
        return [[x.toFixed(1), y.toFixed(1)]];
    });
    const last = points.at(-1);
    return svg(
        "svg",
        { class: "sparkline", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
        svg("polyline", { points: points.join(" ") }),
        last && svg("circle", { cx: last[0], cy: last[1], r: 2 }),
    );
}
