// Turns what is typed into a parameter's value, as the server reads a URL, and values into text.

/** @typedef {string | number | bigint | { $blob: string } | null} Value */

/**
 * @param {string} text
 * @param {boolean} list Whether the parameter takes one.
 * @returns {Value | Value[]}
 */
export function valueOf(text, list) {
  if (/^(0|-?[1-9]\d*)$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text)) return Number.isSafeInteger(+text) ? +text : BigInt(text);
  if (/^-?((0|[1-9]\d*)?\.\d+(e[-+]?\d+)?|(0|[1-9]\d*)e[-+]?\d+)$/i.test(text) && Number.isFinite(+text)) return +text;
  if (/^'([^']|'')*'$/.test(text)) return text.slice(1, -1).replaceAll("''", "'");
  if (/^x'([\da-f]{2})*'$/i.test(text)) return { $blob: text.slice(2, -1) };
  if (text === "NULL") return null;
  if (!list || !text.startsWith("[")) return text;
  try {
    return JSON.parse(text, (_, item, /** @type {any} */ context = {}) => (typeof item === "number" && context.source ? valueOf(context.source, false) : item));
  } catch {
    return text;
  }
}

/**
 * Returns a value as JavaScript.
 * @param {unknown} value
 * @returns {string}
 */
export function source(value) {
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "string") return JSON.stringify(value).replaceAll("</", "<\\/"); // it may be pasted into a script element
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) return `[${value.map(source).join(", ")}]`;
  const members = Object.entries(value).map(([key, member]) => `${/^[a-z$_][\w$]*$/i.test(key) ? key : source(key)}: ${source(member)}`);
  return `{ ${members.join(", ")} }`;
}
