// Who is logged in. The server enforces roles; the page only hides what would be refused.

import { request } from "./api.js";

/** @typedef {{name: string, role: string}} Session */

/** @type {Session | undefined} */
let session;

/** @param {AbortSignal} signal */
export async function loadSession(signal) {
    session ??= /** @type {Session} */ (await request("/session", signal));
    return session;
}

export function isOperator() {
    return session?.role === "operator";
}

export async function logOut() {
    await request("/logout", undefined, {});
    session = undefined;
}
