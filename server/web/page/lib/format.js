// Figures in the words of the command line (base/units.c).

/** @typedef {number | null | undefined} Figure */

/** Stands for a figure that is not known. */
export const UNKNOWN = "–";

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

const DURATION_STEPS = [
    { from: 2 * DAY_MS, scale: DAY_MS, name: "days" },
    { from: 2 * HOUR_MS, scale: HOUR_MS, name: "h" },
    { from: 2 * MINUTE_MS, scale: MINUTE_MS, name: "min" },
    { from: SECOND_MS, scale: SECOND_MS, name: "s" },
];

/**
 * As printf does: an exact half goes to the even digit.
 * @param {number} value
 * @param {number} decimals 0 or 1
 */
function fixed(value, decimals) {
    const scale = 10 ** decimals;
    const isTie = Number.isInteger(value * 4) && (value * scale) % 1 === 0.5;
    return (isTie ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

/** @param {Figure} bytes */
export function size(bytes) {
    if (bytes === null || bytes === undefined) return UNKNOWN;
    let value = Math.abs(bytes);
    let unit = 0;
    for (; value >= 999.5 && unit < SIZE_UNITS.length - 1; unit++) value /= 1024;
    const decimals = unit && value < 9.95 ? 1 : 0;
    return `${bytes < 0 ? "-" : ""}${fixed(value, decimals)} ${SIZE_UNITS[unit]}`;
}

/** @param {Figure} bytes */
export function sizeChange(bytes) {
    return bytes && bytes > 0 ? `+${size(bytes)}` : size(bytes);
}

/** @param {Figure} bytesPerHour */
export function rate(bytesPerHour) {
    return typeof bytesPerHour === "number" ? `${sizeChange(bytesPerHour)}/h` : UNKNOWN;
}

const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {Figure} number */
export function count(number) {
    return typeof number === "number" ? grouping.format(number) : UNKNOWN;
}

/**
 * "1 node", "2 processes".
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
    const ending = noun.endsWith("s") ? "es" : "s";
    return `${count(number)} ${noun}${number === 1 ? "" : ending}`;
}

/** @param {Figure} ms */
export function duration(ms) {
    if (ms === null || ms === undefined) return UNKNOWN;
    const { scale, name } = DURATION_STEPS.find(({ from }) => ms >= from) ?? {
        scale: 1,
        name: "ms",
    };
    return `${fixed(ms / scale, 0)} ${name}`;
}

/** @param {Figure} fraction from 0 to 1 */
export function share(fraction) {
    if (fraction === null || fraction === undefined) return UNKNOWN;
    if (fraction > 0 && fraction < 0.01) return "under 1%";
    if (fraction > 0.99 && fraction < 1) return "over 99%";
    return `${fixed(100 * fraction, 0)}%`;
}

/**
 * "2026-03-01 14:00:00", in the browser's zone.
 * @param {string | number | null | undefined} when RFC 3339, or Unix milliseconds
 */
export function time(when) {
    if (when === null || when === undefined) return UNKNOWN;
    const date = new Date(when);
    const local = new Date(date.getTime() - date.getTimezoneOffset() * MINUTE_MS);
    return local.toISOString().slice(0, -".000Z".length).replace("T", " ");
}

/**
 * As `time`, without the seconds.
 * @param {string | number} when
 */
export function minute(when) {
    return time(when).slice(0, -":00".length);
}

/** @param {string | null | undefined} when RFC 3339 */
export function ago(when) {
    if (!when) return UNKNOWN;
    const ms = Date.now() - Date.parse(when);
    if (Math.abs(ms) < 2 * SECOND_MS) return "just now";
    return ms > 0 ? `${duration(ms)} ago` : `in ${duration(-ms)}`;
}

/**
 * The server's messages begin in lower case and have no full stop.
 * @param {string} text
 */
export function sentence(text) {
    return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}
