// The server leaves out boxes that are too narrow to see. This keeps a tree, and fetches the
// missing boxes of a part when zooming would show them.
import { addressOf, follow } from "./address.js";
import { LEAST_PIXELS } from "./layout.js";
import { chainTo, graft, nameOf, NARROW, treeOf } from "./tree.js";

/** @typedef {(path: string[]) => Promise<Lh.FlameReply | null>} Refine null if it cannot ask */

/** @param {Lh.FlameReply} reply */
function leastBytesOf(reply) {
    return reply.truncated ? reply.least_bytes : 0;
}

export class Detail {
    /** The narrowest box that is listed, by the address of each part that was fetched. */
    #leastBytes;
    #refine;

    /** @param {Lh.FlameReply} reply @param {Refine} [refine] */
    constructor(reply, refine) {
        this.tree = treeOf(reply);
        this.#leastBytes = new Map([["", leastBytesOf(reply)]]);
        this.#refine = refine;
    }

    /** Boxes below `box` that are narrower than this are missing. @param {number} box */
    leastBytesIn(box) {
        const address = addressOf(this.tree, box);
        const around = [...this.#leastBytes].filter(([part]) => address.startsWith(part));
        return Math.min(...around.map(([, bytes]) => bytes));
    }

    /**
     * Fetches what the box at `address` lacks to fill `width` pixels.
     * @param {string} address @param {number} width @returns {Promise<boolean>} whether it did
     */
    async sharpen(address, width) {
        const { tree } = this;
        const { box, isExact } = follow(tree, address);
        const reached = addressOf(tree, box);
        const least = this.leastBytesIn(box);
        const isCoarse = isExact ? least * width > LEAST_PIXELS * tree.reply.bytes[box] : least > 0;
        if (!isCoarse || this.#leastBytes.has(reached) || nameOf(tree, box) === NARROW)
            return false;
        const reply = await this.#refine?.(chainTo(tree, box).map((at) => nameOf(tree, at)));
        if (!reply?.parent.length) return false;
        // Another part may have been grafted meanwhile.
        const finer = treeOf(reply);
        const [here, there] = [follow(this.tree, reached), follow(finer, reached)];
        if (!here.isExact || !there.isExact) return false;
        this.tree = graft(this.tree, here.box, finer, there.box);
        for (const part of this.#leastBytes.keys())
            if (part.startsWith(reached)) this.#leastBytes.delete(part);
        this.#leastBytes.set(reached, leastBytesOf(reply));
        return true;
    }
}
