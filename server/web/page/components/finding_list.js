// The findings of `leaks` or of a hunt.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { findingPath, withQuery } from "../lib/paths.js";
import { findingCard } from "./finding_card.js";
import { notes } from "./layout.js";

/** @typedef {import("../lib/scope.js").Scope} Scope */

/**
 * A finding that the server does not track can only be found again in the scope that showed it.
 * @param {Lh.Finding} finding
 * @param {Scope} scope
 * @param {boolean} [soonFatal]
 */
export function scopedCard(finding, scope, soonFatal) {
    const where = finding.state ? {} : { ...scope, service: finding.service };
    return findingCard(finding, { href: withQuery(findingPath(finding.id), where), soonFatal });
}

/**
 * @param {{findings: Lh.Finding[], findings_total: number, truncated: boolean, notes: string[]}} reply
 * @param {Scope} scope
 */
export function findingList(reply, scope) {
    const { findings, findings_total: total } = reply;
    const cut = reply.truncated ? [`These are ${findings.length} of ${count(total)}.`] : [];
    const cards = findings.map((finding) => scopedCard(finding, scope));
    return h("div", null, cards, notes([...cut, ...reply.notes]));
}
