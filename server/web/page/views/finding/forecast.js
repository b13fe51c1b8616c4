// When memory runs out, if the finding goes on as it has.

import { card } from "../../components/layout.js";
import { timeChart } from "../../components/time_chart.js";
import { h } from "../../lib/dom.js";
import { isOver, timeToLimit } from "../../lib/finding_words.js";
import { SECOND_MS, minute, size } from "../../lib/format.js";

/** So that the cursor has values to read along the way. */
const STEPS = 24;

/**
 * @param {Lh.ShowReply} reply
 * @param {AbortSignal} [signal]
 */
export function forecastCard({ finding, forecast }, signal) {
    if (!forecast || !timeToLimit(finding) || isOver(finding)) return null;
    const { used_bytes, limit_bytes, node } = forecast;
    const nowMs = Date.parse(forecast.time);
    const leftMs = Math.max(forecast.seconds_to_limit, 1) * SECOND_MS;
    const ahead = Array.from({ length: STEPS + 1 }, (_, step) => [
        nowMs + (leftMs * step) / STEPS,
        used_bytes + (Math.max(limit_bytes - used_bytes, 0) * step) / STEPS,
    ]);
    const place =
        forecast.scope === "cgroup"
            ? `The cgroup${node ? ` on ${node}` : ""}`
            : (node ?? "The node");
    const hint = [`${place} fills at `, h("span", { class: "name" }, minute(nowMs + leftMs))];
    const chart = {
        label: `${size(used_bytes)} of ${size(limit_bytes)} is in use, and the rest lasts ${timeToLimit(finding)}`,
        series: [
            {
                name: `In use: ${size(used_bytes)}`,
                points: forecast.points.map((point) => [point.time, point.live_bytes]),
                color: 0,
            },
            { name: "With this leak alone", points: ahead, dashed: true, color: 1 },
        ],
        marks: [{ time: nowMs, label: "now" }],
        limit: { value: limit_bytes, label: `Limit ${size(limit_bytes)}` },
        height: 280,
    };
    return card({ title: "Forecast", hint }, timeChart(chart, signal));
}
