// A simulated service as snapshot lines. Its second release leaks.

const HOUR = 3600;
const MIB = 2 ** 20;
const BLOCK_BYTES = 14 * 1024;
const COHORT_SECONDS = 4 * HOUR;

export const HOSTILE = {
    service: '../<img src=x onerror="alert(1)">?a#b%',
    node: "javascript:alert(2)//<b>",
    version: "</title><script>alert(3)",
    function: "std::vector<script>::push(<svg onload=alert(4)>)",
    file: '"><iframe src=//127.0.0.1>.cpp',
};

/** `bytesBorn(from, to)` is what survives of that span of the process's age. */
function stackOf(frames, age, bytesBorn) {
    const born = [];
    for (let from = 0; from < age; from += COHORT_SECONDS)
        born.push(Math.round(bytesBorn(from, Math.min(from + COHORT_SECONDS, age))));
    const live_bytes = born.reduce((sum, bytes) => sum + bytes);
    return {
        frames,
        born,
        live_bytes,
        live_count: Math.ceil(live_bytes / BLOCK_BYTES),
        samples: Math.ceil(live_bytes / (MIB / 2)),
    };
}

/**
 * Three days of snapshots, `everyHours` apart. The release reaches the nodes after the first day.
 */
export function leakingService({ service, nodes, versions, frames, everyHours = 3 }) {
    const began = Math.floor(Date.now() / 1000) - 73 * HOUR;
    const lines = nodes.flatMap((node, index) => {
        const released = (24 + (index % 3)) * HOUR;
        const bytesPerSecond = ((8 + ((index * 7) % 11) / 4) * MIB) / HOUR;
        return Array.from({ length: 72 / everyHours }, (_, step) => {
            const at = (step + 1) * everyHours * HOUR;
            const isNew = at > released;
            const age = isNew ? at - released : at;
            const stacks = [
                stackOf(["malloc", "load_prices", "main"], age, (from) => (from ? 0 : 900 * MIB)),
            ];
            if (isNew)
                stacks.push(stackOf(frames, age, (from, to) => (to - from) * bytesPerSecond));
            return JSON.stringify({
                service,
                node,
                pid: isNew ? 4211 : 1207,
                version: versions[Number(isNew)],
                started: began + at - age,
                time: began + at,
                sample_bytes: MIB / 2,
                cohort_seconds: COHORT_SECONDS,
                stacks,
            });
        });
    });
    return Buffer.from(lines.join("\n"));
}

export function hostileService() {
    return leakingService({
        service: HOSTILE.service,
        nodes: [HOSTILE.node, "..", ...Array.from({ length: 10 }, (_, i) => `web-${i + 1}`)],
        versions: ["1.0", HOSTILE.version],
        frames: [
            "malloc",
            { function: HOSTILE.file, file: HOSTILE.file, line: 7 },
            HOSTILE.function,
            "main",
        ],
    });
}
