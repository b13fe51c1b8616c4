// The only way in which the page makes elements. Strings become text nodes and are never parsed.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {{readonly [index: number]: Child, flat: unknown}} Children an array, of any depth */
/** @typedef {Record<string, unknown> | null} Attributes */

/**
 * @param {readonly Child[]} children
 * @returns {(Node | string)[]}
 */
function nodesOf(children) {
    return children.flatMap((child) => {
        if (child === null || child === undefined || child === false) return [];
        if (Array.isArray(child)) return nodesOf(child);
        return [child instanceof Node ? child : String(child)];
    });
}

/**
 * Replaces what `parent` holds.
 * @template {Element} T
 * @param {T} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
    const fragment = document.createDocumentFragment();
    for (const node of nodesOf(children)) fragment.append(node);
    parent.replaceChildren(fragment);
    return parent;
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Attributes} attributes
 */
function apply(element, attributes) {
    for (const [name, value] of Object.entries(attributes ?? {})) {
        const isAria = name.startsWith("aria-");
        if (value === null || value === undefined || (value === false && !isAria)) continue;
        if (name.startsWith("on")) {
            element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
        } else if (name === "style") {
            // The content-security policy forbids the attribute, but not the object.
            for (const [property, setting] of Object.entries(value))
                element.style.setProperty(property, String(setting));
        } else {
            element.setAttribute(name, value === true && !isAria ? "" : String(value));
        }
    }
}

/**
 * An attribute `onX` is a listener, and `style` is an object of CSS properties.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function h(tag, attributes = null, ...children) {
    const element = document.createElement(tag);
    apply(element, attributes);
    return children.length ? fill(element, nodesOf(children)) : element;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function svg(tag, attributes = null, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    apply(element, attributes);
    return fill(element, nodesOf(children));
}
