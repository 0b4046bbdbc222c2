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
 * Gives an element these children. It keeps the elements that it can, and equal text, so that focus and selection survive.
 * @param {Node} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(child);
    else if (old instanceof Element && child instanceof Element && old.nodeName === child.nodeName) update(old, child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/**
 * @param {Element} element
 * @param {Element} model
 */
function update(element, model) {
  for (const name of element.getAttributeNames()) if (!model.hasAttribute(name)) element.removeAttribute(name);
  for (const { name, value } of model.attributes) if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  fill(element, [...model.childNodes]);
}

/** @param {number} n */
export function count(n) {
  return n.toLocaleString("en", n < 100_000 ? { maximumFractionDigits: n < 10 ? 1 : 0 } : { notation: "compact" });
}

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 4); // so that there are three digits at most
  return `${count(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
