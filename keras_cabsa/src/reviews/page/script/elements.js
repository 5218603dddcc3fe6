// Builds the page's elements. Text goes in as text, and never as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} selector */
export function every(selector) {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
}

/**
 * @param {string} parent The id of a form, or of what holds it.
 * @param {string} name
 */
export function field(parent, name) {
  return /** @type {HTMLInputElement} */ (byId(parent).querySelector(`[name=${name}]`));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Goes by most of the letters. A browser goes by the first, which may be a brand's.
 * @param {string} text
 */
export function directionOf(text) {
  const letters = text.slice(0, 500).match(/\p{L}/gu) ?? [];
  const rightToLeft = letters.filter((letter) => /[\u0590-\u08ff]/.test(letter));
  return 2 * rightToLeft.length > letters.length ? "rtl" : "ltr";
}
