// The server's sentences name the options of the command line. Where the page has a control or a
// plain word for one, it says that instead.

/** @type {Record<string, string>} */
export const KIND_TITLES = {
    heap: "Heap",
    mmap: "Mappings",
    thread: "Thread stacks",
    managed: "Managed heap",
};

/** @type {[RegExp, string][]} phrases come before their own options */
const WORDS = [
    [/leave out --since and --until/g, "choose a wider time range"],
    [/--all lists them/g, "“Show” lists them"],
    [/--since\b/g, "start of the time range"],
    [/--sample-bytes\b/g, "sampling interval"],
    [/--max-pause\b/g, "the longest pause allowed"],
    [/a longer --for\b/g, "a longer “Give up after”"],
    [/--(service|node|label|pid)\b(?! ['\d])/g, "a filter by $1"],
];

/** @param {string} text with no quoted command in it */
export function inPageWords(text) {
    return WORDS.reduce((said, [option, words]) => said.replace(option, words), text).replace(
        /--kind (heap|mmap|thread|managed)\b/g,
        (_, kind) => `the kind “${KIND_TITLES[kind]}”`,
    );
}
