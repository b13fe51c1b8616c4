// A finding in the words of `leakhound leaks`.

import { SECOND_MS, count, duration, size } from "./format.js";
import { frameName } from "./names.js";

/** A later limit is no news. */
const FARTHEST_LIMIT_SECONDS = 1000 * 86400;

/** @param {Lh.Finding} finding */
export function blamedName({ frames, blame }) {
    const frame = frames[blame];
    return frame ? frameName(frame) : "an unknown stack";
}

/**
 * Whether it is of a managed type, with no stack that allocates it.
 * @param {Lh.Finding} finding
 */
export const isType = ({ kind, frames }) => kind === "managed" && frames.length === 1;

/** @param {Lh.Finding} finding */
export const isOver = ({ state }) => state === "fixed" || state === "lapsed";

/**
 * Threads are counted, as their stacks are mostly untouched.
 * @param {Lh.Finding} finding
 * @param {number} bytes
 */
export function amount({ kind, block_bytes }, bytes) {
    if (kind !== "thread" || !block_bytes) return size(bytes);
    const threads = bytes / block_bytes;
    return `${Math.abs(threads) < 10 ? Number(threads.toPrecision(2)) : count(threads)} threads`;
}

/**
 * @param {Lh.Finding} finding
 * @param {number} bytesPerHour
 */
export function growth(finding, bytesPerHour) {
    return `${bytesPerHour > 0 ? "+" : ""}${amount(finding, bytesPerHour)}/h`;
}

/**
 * @param {Lh.Finding} finding
 * @param {number} fleetFigure
 */
export function perNode(finding, fleetFigure) {
    return Math.trunc(fleetFigure / Math.max(finding.nodes_growing, 1));
}

/** @param {Lh.Finding} finding */
export function nodeGrowth(finding) {
    return growth(finding, perNode(finding, finding.fleet_bytes_per_hour));
}

/** @param {Lh.Finding} finding */
export function timeToLimit({ seconds_to_limit: seconds }) {
    if (seconds === null || seconds > FARTHEST_LIMIT_SECONDS) return null;
    return duration(Math.max(seconds, 0) * SECOND_MS);
}

/**
 * What its memory is made of, and what it is called to give that back.
 * @param {Lh.Finding} finding
 */
export function kindWords({ kind }) {
    if (kind === "mmap") return { unit: "mapping", freed: "unmapped", live: "mapped" };
    if (kind === "thread") return { unit: "thread", freed: "joined", live: "mapped" };
    if (kind === "managed") return { unit: "object", freed: "collected", live: "live" };
    return { unit: "block", freed: "freed", live: "live" };
}
