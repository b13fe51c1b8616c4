// FlameReplies for tests, from stacks written as "main;serve;malloc".

/** @typedef {{ name: string, before: number, after: number, change: number, callees: Map<string, Sum> }} Sum */

/** @param {string} name @returns {Sum} */
function sumOf(name) {
    return { name, before: 0, after: 0, change: 0, callees: new Map() };
}

/** @param {[string, number | number[]][]} stacks */
function addUp(stacks) {
    const root = sumOf("all");
    for (const [stack, figures] of stacks) {
        const [before, after] = Array.isArray(figures) ? figures : [0, figures];
        const chain = [root];
        for (const name of stack.split(";")) {
            const { callees } = chain[chain.length - 1];
            const callee = callees.get(name) ?? sumOf(name);
            callees.set(name, callee);
            chain.push(callee);
        }
        for (const sum of chain) {
            sum.before += before;
            sum.after += after;
            sum.change += Math.abs(after - before);
        }
    }
    return root;
}

/**
 * @param {Record<string, number | number[]>} stacks bytes or, for a difference, [before, after]
 * @param {number} leastBytes narrower boxes are left out
 */
export function replyOf(stacks, leastBytes = 0) {
    const entries = Object.entries(stacks);
    /** @type {Lh.FlameReply} */
    const reply = {
        subject: "shop, 1 process",
        kind: "heap",
        diff: entries.some(([, figures]) => Array.isArray(figures)),
        before_time: null,
        after_time: null,
        sample_bytes: 1,
        stacks: entries.length,
        truncated: false,
        least_bytes: leastBytes,
        notes: [],
        names: [],
        places: [],
        parent: [],
        name: [],
        bytes: [],
        before_bytes: [],
        after_bytes: [],
        rise_bytes: [],
    };
    /** @param {Sum} sum @param {number} parent */
    const list = (sum, parent) => {
        const box = reply.parent.push(parent) - 1;
        reply.name.push(reply.names.push(sum.name) - 1);
        reply.places.push(parent < 0 ? "" : `src/${sum.name[0]}.c`);
        reply.bytes.push(sum.change);
        if (reply.diff) {
            reply.before_bytes.push(sum.before);
            reply.after_bytes.push(sum.after);
            reply.rise_bytes.push(sum.after - sum.before);
        }
        for (const callee of [...sum.callees.values()].sort((a, b) => (a.name < b.name ? -1 : 1)))
            if (callee.change >= leastBytes) list(callee, box);
            else reply.truncated = true;
    };
    list(addUp(entries), -1);
    return reply;
}

/** Stacks of 10 to 25 frames that share their outer ones. @param {number} count */
export function manyStacks(count) {
    let seed = 1;
    /** @param {number} below */
    const random = (below) => (seed = (seed * 48271) % 0x7fffffff) % below;
    /** @type {Record<string, number>} */
    const stacks = {};
    for (let i = 0; i < count; i++) {
        const frames = Array.from(
            { length: 8 + random(16) },
            (_, depth) => `shop::layer${depth}::step${random(1 + random(1 + (depth >> 1)))}(int)`,
        );
        stacks[["main", ...frames, `site${i}`].join(";")] = Math.ceil(1e9 / (10 + random(count)));
    }
    return stacks;
}

/** A snapshot line of the service "wide". @param {number} count */
export function manyStacksLine(count) {
    const stacks = Object.entries(manyStacks(count)).map(([stack, live_bytes]) => ({
        frames: stack.split(";").reverse(),
        live_bytes,
    }));
    const time = Math.floor(Date.now() / 1000);
    return JSON.stringify({ service: "wide", node: "web-1", pid: 1, time, stacks });
}
