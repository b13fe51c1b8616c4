import assert from "node:assert/strict";
import { test } from "node:test";

import { addressOf, follow } from "../../server/web/page/flame/address.js";
import { colourOfLean, leanOf, palettes } from "../../server/web/page/flame/colours.js";
import { Detail } from "../../server/web/page/flame/detail.js";
import * as layout from "../../server/web/page/flame/layout.js";
import { fitted } from "../../server/web/page/flame/paint.js";
import { hasMatch, outermostMatches, search } from "../../server/web/page/flame/search.js";
import { chainTo, nameOf, NO_BOX, ROOT, treeOf } from "../../server/web/page/flame/tree.js";
import { figuresOf, matchesInWords } from "../../server/web/page/flame/words.js";
import { manyStacks, replyOf } from "./flame_replies.js";

/** @import { Tree } from "../../server/web/page/flame/tree.js" */

const SHOP = {
    "main;cache;put": 300,
    "main;serve": 100,
    "main;serve;login;put": 400,
    "main;serve;parse;parse": 200,
};
const shop = treeOf(replyOf(SHOP));

/** @param {Tree} tree @param {number} box */
function stackOf(tree, box) {
    return chainTo(tree, box)
        .map((at) => nameOf(tree, at))
        .join(";");
}

/** @param {Tree} tree @param {string} stack */
function boxOf(tree, stack) {
    const box = tree.reply.parent.findIndex((_, at) => stackOf(tree, at) === stack);
    assert.notEqual(box, NO_BOX, stack);
    return box;
}

/** @param {Tree} tree */
function contentsOf(tree) {
    return tree.reply.bytes.map((bytes, box) => `${stackOf(tree, box)} ${bytes}`);
}

/** @param {Tree} tree @param {string} text */
function found(tree, text, zoom = ROOT) {
    const matches = search(tree, text);
    assert.ok(matches);
    return outermostMatches(tree, matches, zoom);
}

test("a zoomed box and its callers fill the width, and its callees share it", () => {
    const cells = layout.cellsOf(shop, boxOf(shop, "main;serve"), 70);
    assert.deepEqual(
        cells.map(({ box, x, width }) => [nameOf(shop, box), Math.round(x), Math.round(width)]),
        [
            ["all", 0, 70],
            ["main", 0, 70],
            ["serve", 0, 70],
            ["login", 0, 40],
            ["parse", 40, 20],
            ["put", 0, 40],
            ["parse", 40, 20],
        ],
    );
});

test("the pointer and the outline agree with what is painted", () => {
    const tree = treeOf(replyOf(manyStacks(500)));
    for (const zoom of [ROOT, 4]) {
        const cells = layout.cellsOf(tree, zoom, 900).filter((cell) => cell.last === cell.box);
        assert.ok(cells.length > 100);
        for (const { box, x, width } of cells) {
            assert.equal(layout.boxAt(tree, zoom, 900, x + width / 2, tree.depth[box]), box);
            assert.ok(Math.abs(layout.extentOf(tree, zoom, 900, box).x - x) < 1e-6);
        }
    }
});

test("there is no box under what a function allocated itself, or outside the graph", () => {
    for (const [x, row] of [
        [95, 3],
        [10, 4],
        [100, 0],
        [-1, 0],
    ])
        assert.equal(layout.boxAt(shop, ROOT, 100, x, row), NO_BOX);
});

test("20,000 siblings are painted as runs that cover the width, and each can be hit", () => {
    const names = Array.from({ length: 20000 }, (_, i) => `f${String(i).padStart(5, "0")}`);
    const tree = treeOf(replyOf(Object.fromEntries(names.map((name) => [name, 1]))));
    const runs = layout.cellsOf(tree, ROOT, 1000).slice(1);
    assert.ok(runs.length <= 1000 / layout.LEAST_PIXELS);
    assert.equal(Math.round(runs.reduce((sum, run) => sum + run.width, 0)), 1000);
    assert.equal(nameOf(tree, layout.boxAt(tree, ROOT, 1000, 617.27, 1)), "f12345");
    const matches = search(tree, "f12345");
    assert.ok(matches);
    assert.equal(runs.filter((run) => hasMatch(tree, matches, run.box, run.last)).length, 1);
});

test("arrow keys go to the caller, the widest callee and along the row, and stop at edges", () => {
    const cells = layout.cellsOf(shop, ROOT, 1000);
    for (const [from, way, to] of /** @type {const} */ ([
        ["main", "down", "main;serve"],
        ["main;serve", "up", "main"],
        ["main;cache;put", "right", "main;serve;login"],
        ["main;serve;login", "left", "main;cache;put"],
        ["main;cache", "left", "main;cache"],
        ["main;cache;put", "down", "main;cache;put"],
        ["", "up", ""],
    ]))
        assert.equal(stackOf(shop, layout.neighbourOf(shop, cells, boxOf(shop, from), way)), to);
});

test("an address finds its box in a later snapshot, or else the nearest caller", () => {
    const address = addressOf(shop, boxOf(shop, "main;serve;login;put"));
    const later = treeOf(replyOf({ ...SHOP, "boot;put": 5, "main;serve;admin": 9 }));
    const box = boxOf(later, "main;serve;login;put");
    assert.deepEqual(follow(later, address), { box, isExact: true });
    const fixed = treeOf(replyOf({ "main;serve;parse": 1 }));
    assert.deepEqual(follow(fixed, address), { box: boxOf(fixed, "main;serve"), isExact: false });
    assert.deepEqual(follow(shop, "<script>"), { box: ROOT, isExact: false });
});

test("a search counts a stack once, even through recursion", () => {
    assert.equal(
        matchesInWords(shop, found(shop, " PARSE"), ROOT, false),
        "Matched: 200 B, 20% of all",
    );
    assert.deepEqual(
        found(shop, "put").map((box) => stackOf(shop, box)),
        ["main;serve;login;put", "main;cache;put"],
    );
});

test("a search is of the zoomed part, all of which matches if a caller does", () => {
    const login = boxOf(shop, "main;serve;login");
    assert.deepEqual(found(shop, "cache", login), []);
    assert.deepEqual(found(shop, "serve", login), [login]);
});

test("a search is for plain text, in files too, and never finds the root", () => {
    const tree = treeOf(replyOf({ "main;operator[](char*)": 1, "main;b": 1 }));
    assert.equal(found(tree, "[](char*").length, 1);
    assert.deepEqual(found(tree, "src/b.c"), [boxOf(tree, "main;b")]);
    assert.deepEqual([found(tree, ".*"), found(tree, "all"), search(tree, " ")], [[], [], null]);
});

test("a share is a lower bound while boxes are missing", () => {
    assert.match(matchesInWords(shop, found(shop, "put"), ROOT, true), /at least 70%/);
});

test("a difference leans by sign, and not at all for noise or changes that cancel", () => {
    const tree = treeOf(replyOf({ "a;new": [0, 8], "a;gone": [8, 0], slow: [1e6, 1e6 + 1] }));
    const leans = ["a;new", "a;gone", "a"].map((stack) => leanOf(tree, boxOf(tree, stack)));
    assert.deepEqual(leans, [1, -1, 0]);
    const slow = boxOf(tree, "slow");
    assert.ok(leanOf(tree, slow) >= 0.4);
    tree.reply.rise_bytes[slow] = 0;
    assert.equal(leanOf(tree, slow), 0);
    assert.match(figuresOf(tree, slow), /noise/);
});

test("labels have a contrast of 4.5 on every colour", () => {
    /** @param {number[]} colour */
    const luminance = (colour) =>
        colour
            .map((channel) => ((channel / 255 + 0.055) / 1.055) ** 2.4)
            .reduce((sum, linear, i) => sum + linear * [0.2126, 0.7152, 0.0722][i], 0.05);
    for (const palette of Object.values(palettes)) {
        const { ink, ...fills } = palette;
        for (const fill of [...Object.values(fills), colourOfLean(palette, 0.5)]) {
            const ratio = luminance(fill) / luminance(ink);
            assert.ok(Math.max(ratio, 1 / ratio) >= 4.5, `${fill}`);
        }
    }
});

test("a label loses its outer scopes before its end", () => {
    const labels = [30, 12, 4].map((room) => fitted("shop::Session::open", room));
    assert.deepEqual(labels, ["shop::Session::open", "open", "open"]);
    assert.equal(fitted("handle_login", 7), "handle…");
});

const UNEVEN = { "a;big": 9000, "b;small;x": 30, "b;small;y": 20, "b;z": 60, "c;last": 900 };

/** A Detail of UNEVEN, whose server has `now`. @param {Record<string, number>} now */
function coarseDetail(now) {
    /** @type {string[]} */
    const asked = [];
    const detail = new Detail(replyOf(UNEVEN, 100), async (path) => {
        asked.push(path.join(";"));
        const part = Object.entries(now).filter(([stack]) => stack.startsWith(path.join(";")));
        return replyOf(Object.fromEntries(part));
    });
    return { detail, asked };
}

test("zooming fetches missing boxes once, and callers follow a newer snapshot", async () => {
    const now = { ...UNEVEN, "b;z": 500 };
    const { detail, asked } = coarseDetail(now);
    const whole = treeOf(replyOf(now));
    for (const stack of ["", "b", "b", "b;small"])
        await detail.sharpen(addressOf(whole, boxOf(whole, stack)), 1000);
    assert.deepEqual(asked, ["b"]);
    assert.deepEqual(contentsOf(detail.tree), contentsOf(whole));
});

test("a link to a box that was too narrow to list still finds it", async () => {
    const { detail } = coarseDetail(UNEVEN);
    const whole = treeOf(replyOf(UNEVEN));
    const address = addressOf(whole, boxOf(whole, "b;small;y"));
    assert.ok(await detail.sharpen(address, 1000));
    assert.equal(stackOf(detail.tree, follow(detail.tree, address).box), "b;small;y");
});

test("a search fetches the missing boxes once, however fast it is typed", async () => {
    const { detail, asked } = coarseDetail(UNEVEN);
    assert.deepEqual(found(detail.tree, "small"), []);
    await Promise.all([detail.sharpen("", 1000, true), detail.sharpen("", 1000, true)]);
    assert.equal(await detail.sharpen("", 1000, true), false);
    assert.deepEqual(asked, [""]);
    assert.deepEqual(found(detail.tree, "small"), [boxOf(detail.tree, "b;small")]);
});

test("a part that has since been freed is not asked for again", async () => {
    const { detail, asked } = coarseDetail({ "a;big": 9000 });
    const address = addressOf(detail.tree, boxOf(detail.tree, "b"));
    for (const isSearched of [false, false, true]) await detail.sharpen(address, 1000, isSearched);
    assert.deepEqual(asked, ["b"]);
});

test("a thin, deep stack is cut until it is zoomed to", () => {
    const tree = treeOf(replyOf({ "main;wide": 99, [`main${";deep".repeat(100)}`]: 1 }));
    const lastOf = (zoom) => layout.cellsOf(tree, zoom, 1000).at(-1);
    const [cut, whole] = [lastOf(ROOT), lastOf(boxOf(tree, "main;deep"))];
    assert.deepEqual([tree.depth[cut.box], cut.isCut], [2 + layout.MOST_THIN_ROWS, true]);
    assert.deepEqual([tree.depth[whole.box], whole.isCut], [101, false]);
});
