import { h } from "../../lib/dom.js";
import { trendCard } from "./counters.js";
import { findingsCard } from "./findings.js";
import { growthCard } from "./growth.js";

/**
 * Whether a scope leaks, and how it grows.
 * @param {import("../../router.js").View} view
 * @param {import("../../lib/scope.js").Scope} scope
 * @param {Node} figures
 * @param {Lh.Point[]} [meanHeap] to draw if there are no counters
 */
export function overview(view, scope, figures, meanHeap = []) {
    const growth = growthCard(scope, view.signal);
    return [
        figures,
        findingsCard(scope, view.signal),
        h("div", { class: "columns" }, trendCard(view, scope, meanHeap), growth),
    ];
}
