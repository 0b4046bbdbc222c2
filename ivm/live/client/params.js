/** @import { Params } from "./client.js" */

/** @typedef {{ key: string, name: string, target: string, types: string }} Address A view as the server is asked for it. */

/**
 * @param {string} name
 * @param {Params} params
 * @returns {Address}
 */
export function addressOf(name, params) {
  const query = new URLSearchParams(), types = new URLSearchParams();
  for (const [param, value] of Object.entries(params)) {
    if (Array.isArray(value)) {
      types.append(param, "list");
      for (const item of value) {
        query.append(param, textOf(item ?? ""));
        types.append(param, typeOf(item ?? null));
      }
      continue;
    }
    if (value != null) query.set(param, textOf(value));
    const type = typeOf(value);
    if (type) types.set(param, type);
  }
  query.sort();
  types.sort();
  const target = `${name}?${query}`;
  return { key: `${target}#${types}`, name, target, types: String(types) };
}

/**
 * Returns each parameter of a view with its value.
 * @param {Address} address
 */
export function pairsOf(address) {
  return new Set(address.target.split(/[?&]/));
}

/** @param {any} value */
function textOf(value) {
  return String(typeof value === "boolean" ? +value : value);
}

/**
 * Returns the type to send beside a parameter's text, or "" if the text cannot be mistaken. A value that SQLite
 * cannot hold is left for the server to refuse, since a Go handler may want its text.
 * @param {any} value
 * @returns {string}
 */
function typeOf(value) {
  if (value === undefined || typeof value === "boolean" || Number.isSafeInteger(value)) return "";
  if (value === null) return "null";
  if (typeof value === "string") return /\p{Surrogate}/u.test(value) ? "surrogate" : "text";
  if (typeof value === "number") return "real";
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? "" : "integer";
  if (typeof value.$blob === "string") return `blob:${value.$blob}`;
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1); // instanceof fails across frames
  if (kind !== "Uint8Array") return kind;
  return `blob:${Array.from(value, (/** @type {number} */ byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}
