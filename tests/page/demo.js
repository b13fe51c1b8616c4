// `leakhound demo --web`, and its API.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 250;
const MOST_POLLS = 480;

/** Resolves with the login link, once the demo has printed it. */
export function startDemo(leakhound) {
    const child = spawn(leakhound, ["demo", "--web", "--json"], {
        stdio: ["ignore", "pipe", "pipe"],
    });
    const ended = once(child, "exit");
    const stop = () => {
        child.kill("SIGTERM");
        return ended;
    };
    process.on("exit", stop);
    let output = "";
    const newLink = () => {
        const env = { ...process.env, LEAKHOUND_HOME: /LEAKHOUND_HOME=(\S+)/.exec(output)[1] };
        return JSON.parse(execFileSync(leakhound, ["web", "--json"], { env })).url;
    };
    return new Promise((resolve, reject) => {
        const read = (piece) => {
            output += piece;
            const link = /"url": "(.+)"/.exec(output)?.[1];
            if (link) resolve({ link, newLink, stop });
        };
        child.stdout.on("data", read);
        child.stderr.on("data", read);
        ended.then(() => reject(new Error(`the demo ended:\n${output}`)), reject);
    });
}

/** api("findings/list?all=true") is a GET. With an object or a Buffer it is a POST. */
export function apiOf(page, origin) {
    return async (route, data) => {
        const method = data ? "POST" : "GET";
        const response = await page.request.fetch(`/api/v1/${route}`, {
            method,
            data,
            headers: { origin },
        });
        if (!response.ok()) throw new Error(`${route}: ${await response.text()}`);
        return response.json();
    };
}

/** Resolves with the first answer of `look` that is truthy. */
export async function until(what, look) {
    for (let polls = 0; polls < MOST_POLLS; polls++) {
        const found = await look();
        if (found) return found;
        await sleep(POLL_MS);
    }
    throw new Error(`gave up waiting for ${what}`);
}

/** Resolves with the first finding that the server opens for a service. */
export function findingOf(api, service) {
    const route = `findings/list?all=true&service=${encodeURIComponent(service)}`;
    return until(`a finding of ${service}`, async () => (await api(route)).findings[0]?.finding);
}
