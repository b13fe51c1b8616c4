// The flame graph: a canvas with its search, its zoom and its keys. It needs only a reply.
import { button } from "../components/fields.js";
import { fill, h } from "../lib/dom.js";
import { addressOf, follow } from "./address.js";
import { palettes } from "./colours.js";
import { Detail } from "./detail.js";
import { boxAt, cellsOf, neighbourOf } from "./layout.js";
import { legend } from "./legend.js";
import { paint } from "./paint.js";
import { describe, placeOutline, showTip } from "./pointer.js";
import { outermostMatches, search } from "./search.js";
import { NO_BOX, ROOT } from "./tree.js";
import { matchesInWords } from "./words.js";

/** @import { Refine } from "./detail.js" */
/** @import { Scene } from "./paint.js" */

/** @typedef {{zoom: string, search: string}} State */

/**
 * @typedef {object} Options
 * @property {string} [zoom] a box's address
 * @property {string} [search]
 * @property {(state: State) => void} [onchange]
 * @property {(restore: (state: State) => void) => void} [onready] is given a way to set the state
 * @property {Refine} [refine]
 */

const ROW_HEIGHT = { mouse: 22, touch: 30 };
const KEYS_HELP =
    "Arrow keys move, Enter zooms in, Backspace zooms out, Escape resets, slash searches.";

/** @type {Record<string, "up" | "down" | "left" | "right">} */
const WAYS = { ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right" };

class FlameGraph {
    #canvas = h("canvas", { class: "mono", "aria-hidden": "true" });
    #cursorOutline = h("div", { class: "flame-cursor" });
    #hoverOutline = h("div", { class: "flame-hover", hidden: true });
    #tip = h("div", { class: "flame-tip", hidden: true, "aria-hidden": "true" });
    #status = h("p", { class: "flame-status", "aria-live": "polite" });
    #matched = h("output", { class: "flame-matched" });
    #legend = h("p", { class: "flame-legend muted" });
    #zoomOut = button("Zoom out", () => this.#leave(this.#callerOfZoom()));
    #reset = button("Reset zoom", () => this.#leave(ROOT));
    #input = h("input", {
        type: "search",
        placeholder: "Search functions and files",
        "aria-label": "Search the flame graph; Enter zooms to the largest match",
        spellcheck: "false",
        autocapitalize: "off",
    });
    #plot = h(
        "div",
        {
            class: "flame-plot",
            tabindex: "0",
            role: "application",
            "aria-label": `Flame graph. ${KEYS_HELP}`,
        },
        this.#canvas,
        this.#hoverOutline,
        this.#cursorOutline,
    );

    #detail;
    #address;
    #onchange;
    /** The address of the box that the keys act on. */
    #cursor;
    /** @type {Scene} */
    #scene;

    /** @param {Lh.FlameReply} reply @param {Options} options @param {AbortSignal} [signal] */
    constructor(reply, options, signal) {
        this.#detail = new Detail(reply, options.refine);
        this.#address = this.#cursor = options.zoom ?? "";
        this.#onchange = options.onchange;
        this.#input.value = options.search ?? "";
        this.#scene = this.#compose();
        this.element = h(
            "div",
            { class: "flame" },
            h(
                "div",
                { class: "flame-tools" },
                this.#input,
                this.#matched,
                this.#zoomOut,
                this.#reset,
            ),
            this.#plot,
            this.#status,
            this.#legend,
            h("p", { class: "flame-help muted" }, `Click a box to zoom. ${KEYS_HELP}`),
            this.#tip,
        );
        this.#listen(signal);
        options.onready?.((state) => this.#restore(state));
    }

    /** @param {State} state */
    #restore(state) {
        this.#address = this.#cursor = state.zoom;
        this.#input.value = state.search;
        void this.#show();
    }

    /** @param {AbortSignal} [signal] */
    #listen(signal) {
        const canvas = this.#canvas;
        canvas.addEventListener("pointermove", (event) => this.#hover(event));
        canvas.addEventListener("pointerleave", () => this.#unhover());
        canvas.addEventListener("click", (event) => this.#click(event));
        this.#plot.addEventListener("keydown", (event) => this.#press(event));
        this.#input.addEventListener("input", () => this.#change());
        this.#input.addEventListener("keydown", (event) => {
            if (event.key === "Enter") this.#zoomToMatch();
        });
        addEventListener("themechange", () => this.#draw(), { signal });
        addEventListener("scroll", () => this.#unhover(), { signal, capture: true });
        // Painting changes the height, which an observer may not do in its own callback.
        const observer = new ResizeObserver(() => {
            if (canvas.clientWidth !== this.#scene.width) requestAnimationFrame(() => this.#show());
        });
        observer.observe(canvas);
        signal?.addEventListener("abort", () => observer.disconnect());
    }

    /** @returns {Scene} */
    #compose() {
        const { tree } = this.#detail;
        const zoom = follow(tree, this.#address).box;
        const width = this.#canvas.clientWidth;
        return {
            tree,
            zoom,
            width,
            cells: cellsOf(tree, zoom, width),
            matches: search(tree, this.#input.value),
            palette: palettes[document.documentElement.dataset.theme === "dark" ? "dark" : "light"],
            rowHeight: ROW_HEIGHT[matchMedia("(pointer: coarse)").matches ? "touch" : "mouse"],
        };
    }

    #draw() {
        const scene = (this.#scene = this.#compose());
        const { tree, zoom, matches } = scene;
        paint(this.#canvas, scene);
        this.#unhover();
        this.#showCursor();
        this.#zoomOut.disabled = this.#reset.disabled = zoom === ROOT;
        const isPartial = this.#detail.leastBytesIn(zoom) > 0;
        this.#matched.textContent =
            matches && matchesInWords(tree, outermostMatches(tree, matches, zoom), zoom, isPartial);
        const cut =
            scene.cells.some(({ isCut }) => isCut) &&
            h("span", null, "Thin stacks go deeper; zoom in to see the rest.");
        fill(this.#legend, legend(tree.reply, scene.palette), cut);
    }

    /** Draws what there is at once, and again as finer detail comes. */
    async #show() {
        const address = this.#address;
        this.#draw();
        try {
            const isSearched = Boolean(this.#scene.matches);
            if (await this.#detail.sharpen(address, this.#scene.width, isSearched)) {
                void this.#show();
            } else if (address === this.#address && !this.#detail.isFetching) {
                if (!follow(this.#scene.tree, address).isExact)
                    this.#say(
                        "The box that the link names is not in this graph; this is its caller.",
                    );
            }
        } catch (error) {
            this.#say(`Finer detail did not load: ${/** @type {Error} */ (error).message}`);
        }
    }

    /** @param {string} text */
    #say(text) {
        this.#status.append(h("span", { class: "flame-warning" }, text));
    }

    #change() {
        this.#onchange?.({ zoom: this.#address, search: this.#input.value });
        void this.#show();
    }

    /** @param {number} box */
    #zoomTo(box) {
        this.#address = this.#cursor = addressOf(this.#scene.tree, box);
        this.#change();
        this.#cursorOutline.scrollIntoView({ block: "nearest" });
    }

    /** For controls that lose their use, and so the focus. @param {number} box */
    #leave(box) {
        this.#zoomTo(box);
        if (box === ROOT) this.#plot.focus({ preventScroll: true });
    }

    #callerOfZoom() {
        return Math.max(this.#scene.tree.reply.parent[this.#scene.zoom], ROOT);
    }

    #zoomToMatch() {
        const { tree, matches, zoom } = this.#scene;
        const [widest] = matches ? outermostMatches(tree, matches, zoom) : [];
        if (widest === undefined) return;
        this.#zoomTo(widest);
        this.#plot.focus({ preventScroll: true });
    }

    #boxAtCursor() {
        return follow(this.#scene.tree, this.#cursor).box;
    }

    #showCursor() {
        const box = this.#boxAtCursor();
        placeOutline(this.#cursorOutline, this.#scene, box);
        fill(this.#status, describe(this.#scene.tree, box));
    }

    /** @param {MouseEvent} event */
    #boxUnder({ offsetX, offsetY }) {
        const { tree, zoom, width, rowHeight } = this.#scene;
        return boxAt(tree, zoom, width, offsetX, Math.floor(offsetY / rowHeight));
    }

    /** @param {PointerEvent} event */
    #hover(event) {
        const box = event.pointerType === "touch" ? NO_BOX : this.#boxUnder(event);
        if (box === NO_BOX) return this.#unhover();
        placeOutline(this.#hoverOutline, this.#scene, box);
        this.#hoverOutline.hidden = false;
        showTip(this.#tip, this.#scene.tree, box, event);
    }

    #unhover() {
        this.#tip.hidden = this.#hoverOutline.hidden = true;
    }

    /** @param {MouseEvent} event */
    #click(event) {
        const box = this.#boxUnder(event);
        if (box !== NO_BOX) this.#zoomTo(box);
    }

    /** @param {KeyboardEvent} event */
    #press(event) {
        if (event.ctrlKey || event.altKey || event.metaKey) return;
        const { key } = event;
        if (Object.hasOwn(WAYS, key)) {
            const { tree, cells } = this.#scene;
            this.#cursor = addressOf(
                tree,
                neighbourOf(tree, cells, this.#boxAtCursor(), WAYS[key]),
            );
            this.#showCursor();
            this.#cursorOutline.scrollIntoView({ block: "nearest" });
        } else if (key === "Enter" || key === " ") this.#zoomTo(this.#boxAtCursor());
        else if (key === "Backspace") this.#zoomTo(this.#callerOfZoom());
        else if (key === "Escape") this.#zoomTo(ROOT);
        else if (key === "/") this.#input.focus();
        else return;
        event.preventDefault();
    }
}

/**
 * @param {Lh.FlameReply} reply with at least one box
 * @param {Options} [options] @param {AbortSignal} [signal] aborted once it has left the page
 */
export function flameGraph(reply, options = {}, signal) {
    return new FlameGraph(reply, options, signal).element;
}
