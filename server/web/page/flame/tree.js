// A FlameReply as a tree to walk. A box is an index into the reply's columns; its descendants
// follow it without a gap, so a subtree is a range.

/**
 * @typedef {object} Tree
 * @property {Lh.FlameReply} reply
 * @property {Int32Array} depth
 * @property {Int32Array} end the first box after a box's descendants
 */

export const ROOT = 0;
export const NO_BOX = -1;

/** The name of a box in which the server has put several narrow siblings. */
export const NARROW = "[narrow]";

/** @param {Lh.FlameReply} reply @returns {Tree} */
export function treeOf(reply) {
    const { parent } = reply;
    const depth = new Int32Array(parent.length);
    const end = Int32Array.from(parent, (_, box) => box + 1);
    for (let box = 1; box < parent.length; box++) depth[box] = depth[parent[box]] + 1;
    for (let box = parent.length - 1; box > ROOT; box--)
        end[parent[box]] = Math.max(end[parent[box]], end[box]);
    return { reply, depth, end };
}

/** @param {Tree} tree @param {number} box */
export function nameOf({ reply }, box) {
    return reply.names[reply.name[box]];
}

/** @param {Tree} tree @param {number} box */
export function childrenOf({ end }, box) {
    const children = [];
    for (let child = box + 1; child < end[box]; child = end[child]) children.push(child);
    return children;
}

/** The boxes from below the root down to `box`. @param {Tree} tree @param {number} box */
export function chainTo({ reply }, box) {
    const chain = [];
    for (let at = box; at > ROOT; at = reply.parent[at]) chain.push(at);
    return chain.reverse();
}

/** Whether `box` is `outer` or below it. @param {Tree} tree @param {number} outer @param {number} box */
export function holds({ end }, outer, box) {
    return outer <= box && box < end[outer];
}

/**
 * `tree` with the subtree of `box` taken from `finer`. The callers' figures follow, since a newer
 * snapshot may have come in between. `box` and the boxes before it keep their numbers.
 * @param {Tree} tree @param {number} box @param {Tree} finer @param {number} finerBox
 */
export function graft(tree, box, finer, finerBox) {
    const [old, fine] = [tree.reply, finer.reply];
    const after = tree.end[box];
    /** @param {number[]} column */
    const taken = (column) => column.slice(finerBox, finer.end[finerBox]);
    /** @param {number[]} column @param {number[]} middle @param {number[]} tail */
    const joined = (column, middle, tail = column.slice(after)) =>
        column.slice(0, box).concat(middle, tail);

    const parents = taken(fine.parent).map((at, i) => (i ? at - finerBox + box : old.parent[box]));
    const shift = box + parents.length - after;
    const laterParents = old.parent.slice(after).map((at) => (at > box ? at + shift : at));
    const reply = {
        ...old,
        names: old.names.concat(fine.names),
        places: old.places.concat(fine.places),
        parent: joined(old.parent, parents, laterParents),
        name: joined(
            old.name,
            taken(fine.name).map((name) => name + old.names.length),
        ),
    };
    const columns = /** @type {const} */ (["bytes", "before_bytes", "after_bytes", "rise_bytes"]);
    for (const key of columns.filter((column) => old[column].length)) {
        reply[key] = joined(old[key], taken(fine[key]));
        for (let at = old.parent[box]; at !== NO_BOX; at = old.parent[at])
            reply[key][at] += fine[key][finerBox] - old[key][box];
    }
    return treeOf(reply);
}
