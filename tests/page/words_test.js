// The page writes figures and names as the command line does.

import assert from "node:assert/strict";
import test from "node:test";
import * as format from "../../server/web/page/lib/format.js";
import { frameName, framePlace, plainName } from "../../server/web/page/lib/names.js";
import { inPageWords } from "../../server/web/page/lib/option_words.js";
import { nameOfSegment, servicePath, withQuery } from "../../server/web/page/lib/paths.js";

const check = (convert, pairs) =>
    assert.deepEqual(
        pairs.map(([given]) => [given, convert(given)]),
        pairs,
    );

test("sizes have two or three digits, and halves round as in printf", () => {
    check(format.size, [
        [0, "0 B"],
        [999, "999 B"],
        [1000, "1.0 KiB"],
        [1280, "1.2 KiB"],
        [1792, "1.8 KiB"],
        [10188, "9.9 KiB"],
        [10190, "10 KiB"],
        [10752, "10 KiB"],
        [-3 * 2 ** 30, "-3.0 GiB"],
        [null, "–"],
    ]);
    check(format.rate, [
        [0, "0 B/h"],
        [2411725, "+2.3 MiB/h"],
        [-512, "-512 B/h"],
    ]);
});

test("a duration changes its unit at two of the next", () => {
    check(format.duration, [
        [999, "999 ms"],
        [119000, "119 s"],
        [150000, "2 min"],
        [47 * 3600000, "47 h"],
        [48 * 3600000, "2 days"],
    ]);
});

test("a share is never rounded to nothing or to all", () => {
    check(format.share, [
        [0, "0%"],
        [0.004, "under 1%"],
        [0.94, "94%"],
        [0.996, "over 99%"],
        [1, "100%"],
    ]);
});

test("a function's name loses its parameters, template arguments and return type", () => {
    check(plainName, [
        ["shop::Cart::add(std::string const&, int) const", "shop::Cart::add"],
        ["std::shared_ptr<Node> std::make_shared<Node, int&>(int&)", "std::make_shared"],
        ["(anonymous namespace)::name[abi:cxx11](void (*)(int)) [clone .cold]", "name"],
        ["operator new[](unsigned long)", "operator new[]"],
        ["bool Key::operator< <int>(int) const", "Key::operator<"],
        ["Ptr<int>::operator->() const", "Ptr::operator->"],
        [
            "serve(int)::{lambda(Request&)#2}::operator()(Request&) const",
            "serve::{lambda#2}::operator()",
        ],
        [
            "<alloc::vec::Vec<T,A> as core::clone::Clone>::clone",
            "<alloc::vec::Vec as core::clone::Clone>::clone",
        ],
        ["System.Collections.Generic.List<Order>", "System.Collections.Generic.List<Order>"],
        ["handle (app.py:12)", "handle (app.py:12)"],
        ["unclosed<int(", "unclosed"],
    ]);
    assert.equal(frameName({ function: null, module: "libx.so", offset: "0x1f" }), "libx.so+0x1f");
});

test("a place keeps the innermost folders", () => {
    check(
        (file) => framePlace({ file, line: 88 }),
        [
            ["/build/x/src/a.c", "src/a.c:88"],
            ["lib/src/http/a.c", "src/http/a.c:88"],
            ["../src/a.c", "src/a.c:88"],
            ["/a.c", "a.c:88"],
        ],
    );
});

test("any name is one segment of its path, and comes back from it", () => {
    for (const name of ["shop", "", ".", "..", "=..", "a/../b", "//host", "\\", "%2e%2e", "?a#b"]) {
        const [, section, segment, ...rest] = new URL(
            servicePath(name),
            "https://127.0.0.1",
        ).pathname.split("/");
        assert.deepEqual([section, nameOfSegment(segment), rest], ["services", name, []]);
    }
    assert.equal(withQuery("/", { a: 0, b: null, c: "", d: ["x=1", "&"] }), "/?a=0&d=x%3D1&d=%26");
});

test("a note names the page's controls, and keeps an option that the page lacks", () => {
    check(inPageWords, [
        [
            "an earlier --since may reach some.",
            "an earlier start of the time range may reach some.",
        ],
        ["or leave out --since and --until.", "or choose a wider time range."],
        ["try --kind mmap.", "try the kind “Mappings”."],
        ["--node or --pid picks another.", "a filter by node or a filter by pid picks another."],
        ["A smaller --sample-bytes sees more.", "A smaller sampling interval sees more."],
        ["--exact records every block.", "--exact records every block."],
    ]);
});
