// Function names and source paths, cut down to what a person needs to find the line.

/** The brackets of `operator()` or `operator<<` are its name, and open nothing. */
const WORD = /^(?:operator\b(?:\(\)| [^<(]*|[<>=!+\-*/%&|^~,[\]]*)|\w+)/;
const QUALIFIERS = /^(?: const| volatile| &&?)*/;
const ANONYMOUS = "(anonymous namespace)::";

/**
 * @param {string} text which begins with the opening bracket
 * @param {string} close
 * @returns {string} what follows the group
 */
function pastGroup(text, close) {
    let at = 0;
    let depth = 0;
    do {
        if (text.startsWith("->", at)) at++;
        else depth += Number(text[at] === text[0]) - Number(text[at] === close);
        at++;
    } while (depth && at < text.length);
    return text.slice(at);
}

/**
 * Without parameters, template arguments and return type, as proto/plain_name.c has it.
 * @param {string} name
 */
export function plainName(name) {
    const isManagedType = /^[^.<(]*\./.test(name) && !name.includes("::");
    if (isManagedType || /^\w*$/.test(name)) return name;
    let rest = name;
    let plain = "";
    let nameStart = 0; // past what may be a return type
    let openGroups = 0; // brackets that were kept, as in Rust's <T as Trait>::method
    while (rest && !rest.startsWith(" [clone ")) {
        const word = WORD.exec(rest)?.[0];
        if (word) {
            plain += word;
            rest = rest.slice(word.length);
            if (/^operator\W/.test(word) && rest.startsWith(" <")) rest = rest.slice(1);
            while (rest.startsWith("[abi:")) rest = pastGroup(rest, "]");
            const isTemplate = rest.startsWith("<");
            if (isTemplate) rest = pastGroup(rest, ">");
            if (!rest.startsWith("(")) continue;
            rest = pastGroup(rest, ")").replace(QUALIFIERS, "");
            if (isTemplate) plain = plain.slice(nameStart);
            nameStart = 0;
        } else if (rest.startsWith(ANONYMOUS)) {
            rest = rest.slice(ANONYMOUS.length);
        } else {
            const next = rest.charAt(0);
            openGroups += Number("<({".includes(next)) - Number(">)}".includes(next));
            plain += next;
            rest = rest.slice(1);
            if (next === " " && !openGroups) nameStart = plain.length;
        }
    }
    return plain || name;
}

/**
 * A frame with no name is module+0xoffset.
 * @param {Lh.Frame} frame
 */
export function frameName(frame) {
    if (frame.function) return plainName(frame.function);
    return `${frame.module ?? "?"}${frame.offset ? `+${frame.offset}` : ""}`;
}

/**
 * file:line with the file's innermost folders. Failing that, the module of a named frame, or "".
 * @param {Lh.Frame} frame
 */
export function framePlace(frame) {
    if (!frame.file) return frame.function ? (frame.module ?? "") : "";
    const parts = frame.file.split("/").slice(frame.file.startsWith("/") ? -2 : -3);
    const path = parts.join("/").replace(/^(?:.*\/)?\.*\//, "");
    return frame.line === null ? path : `${path}:${frame.line}`;
}
