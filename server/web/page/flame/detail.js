// The server leaves out boxes that are too narrow to see. This keeps a tree, and fetches the
// missing boxes of a part when zooming would show them or a search might find them.
import { addressOf, follow } from "./address.js";
import { LEAST_PIXELS } from "./layout.js";
import { chainTo, graft, nameOf, NARROW, treeOf } from "./tree.js";

/**
 * Asks for the stacks that begin with `path`, in all the detail there is if `isThorough`.
 * @typedef {(path: string[], isThorough: boolean) => Promise<Lh.FlameReply | null>} Refine
 */

/**
 * @param {Lh.FlameReply} reply
 * @param {boolean} isThorough
 */
function partOf(reply, isThorough) {
    return { leastBytes: reply.truncated ? Math.max(reply.least_bytes, 1) : 0, isThorough };
}

export class Detail {
    /** What was fetched, by its address. */
    #parts;
    #refine;
    isFetching = false;

    /** @param {Lh.FlameReply} reply @param {Refine} [refine] */
    constructor(reply, refine) {
        this.tree = treeOf(reply);
        this.#parts = new Map([["", partOf(reply, false)]]);
        this.#refine = refine;
    }

    /** Boxes below `box` that are narrower than this are missing. @param {number} box */
    leastBytesIn(box) {
        const address = addressOf(this.tree, box);
        const around = [...this.#parts].filter(([part]) => address.startsWith(part));
        return Math.min(...around.map(([, { leastBytes }]) => leastBytes));
    }

    /** @param {string} address @param {number} width @param {boolean} isSearched */
    #lacksBoxes(address, width, isSearched) {
        const { box, isExact } = follow(this.tree, address);
        const least = this.leastBytesIn(box);
        const fetched = this.#parts.get(addressOf(this.tree, box));
        if (!least || nameOf(this.tree, box) === NARROW) return false;
        if (isSearched) return !fetched?.isThorough;
        return !fetched && (!isExact || least * width > LEAST_PIXELS * this.tree.reply.bytes[box]);
    }

    /**
     * Fetches what the box at `address` lacks to fill `width` pixels, one request at a time.
     * @param {string} address @param {number} width @param {boolean} isSearched
     * @returns {Promise<boolean>} whether it asked, and so should be called again
     */
    async sharpen(address, width, isSearched) {
        if (!this.#refine || this.isFetching || !this.#lacksBoxes(address, width, isSearched))
            return false;
        const { tree } = this;
        const { box } = follow(tree, address);
        const reached = addressOf(tree, box);
        const path = chainTo(tree, box).map((at) => nameOf(tree, at));
        this.isFetching = true;
        const reply = await this.#refine(path, isSearched).finally(() => (this.isFetching = false));
        const finer = reply?.parent.length ? treeOf(reply) : null;
        const there = finer && follow(finer, reached);
        if (!finer || !there?.isExact) {
            this.#parts.set(reached, { leastBytes: this.leastBytesIn(box), isThorough: true });
            return true;
        }
        this.tree = graft(tree, box, finer, there.box);
        for (const part of this.#parts.keys())
            if (part.startsWith(reached)) this.#parts.delete(part);
        this.#parts.set(reached, partOf(finer.reply, isSearched));
        return true;
    }
}
