// Every request that the page makes.

import { ApiError } from "./lib/api_error.js";
import { withQuery } from "./lib/paths.js";

export { ApiError };

/**
 * Throws an ApiError, or the signal's reason once that is aborted.
 * @param {string} url
 * @param {AbortSignal} [signal]
 * @param {object} [body] makes it a POST
 */
export async function request(url, signal, body) {
    const posting = body && {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(body),
    };
    let response;
    let text;
    try {
        response = await fetch(url, { signal, ...posting });
        text = await response.text();
    } catch {
        signal?.throwIfAborted();
        throw new ApiError(0, "unreachable", "the server does not answer");
    }
    // A proxy's error page is not JSON.
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    const reply = isJson && text ? JSON.parse(text) : null;
    if (response.ok) return reply;
    const { code = "http", message = `the server answered with status ${response.status}` } =
        reply?.error ?? {};
    throw new ApiError(response.status, code, message);
}

/**
 * @template {Lh.Route<"get">} Route
 * @param {Route} route such as "findings/list"
 * @param {Record<string, unknown>} [parameters]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Lh.Reply<Route, "get">>}
 */
export function get(route, parameters = {}, signal) {
    return request(withQuery(`/api/v1/${route}`, parameters), signal);
}

/**
 * @template {Lh.Route<"post">} Route
 * @param {Route} route
 * @param {Record<string, unknown>} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<Lh.Reply<Route, "post">>}
 */
export function post(route, body, signal) {
    return request(`/api/v1/${route}`, signal, body);
}
