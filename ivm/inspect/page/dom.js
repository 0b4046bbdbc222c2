// Builds elements. A string is always put in as text, never parsed.

/**
 * @param {string} tag A name, and perhaps classes, as in "td.number".
 * @param {...(Node | string)} children
 */
export function html(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

/**
 * @param {string} name
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function svg(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Gives an element these children. It leaves what is already equal, so that focus and selected text survive.
 * @param {Node} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(child);
    else if (!old.cloneNode().isEqualNode(child.cloneNode())) old.replaceWith(child);
    else fill(old, [...child.childNodes]);
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** @param {number} n */
export function count(n) {
  return n.toLocaleString("en", n < 100_000 ? { maximumFractionDigits: n < 10 ? 1 : 0 } : { notation: "compact" });
}

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${count(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
