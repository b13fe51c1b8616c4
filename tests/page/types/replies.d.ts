// The API's types, which `./dev lint` generates from the OpenAPI file, as the global `Lh`.
import type { paths } from "../../../build/page/openapi";

export * from "../../../build/page/openapi";
export as namespace Lh;

type Method = "get" | "post";

export type Route<M extends Method> = {
    [Path in keyof paths]: paths[Path] extends Record<M, object>
        ? Path extends `/api/v1/${infer Name}`
            ? Name
            : never
        : never;
}[keyof paths];

export type Reply<Name extends string, M extends Method> =
    paths[`/api/v1/${Name}` & keyof paths] extends Record<
        M,
        { responses: { 200: { content: { "application/json": infer Body } } } }
    >
        ? Body
        : never;
