/** @import { Snapshot } from "./client.js" */

/** @typedef {{ op: string, path: string, from?: string, value?: unknown }} Operation */
/** @typedef {{ rows?: readonly unknown[], patch?: Operation[], error?: string, status?: number }} News */

/** @type {Snapshot<any>} */
export const loading = freeze({ rows: [], status: "loading", error: null });

/**
 * @param {Snapshot<any>} snapshot
 * @param {string} [why] What to tell a view that has never loaded, once that is no passing matter.
 * @returns {Snapshot<any>}
 */
export function interrupted(snapshot, why) {
  if (why && snapshot === loading) return advance(snapshot, { error: why, status: 0 });
  return snapshot.status === "live" ? freeze({ ...snapshot, status: "reconnecting" }) : snapshot;
}

/**
 * @param {Snapshot<any>} snapshot
 * @param {News} news
 * @param {readonly unknown[]} [similar] Rows whose objects to use where they are equal.
 * @returns {Snapshot<any>}
 */
export function advance(snapshot, { rows, patch, error, status = 500 }, similar = snapshot.rows) {
  if (error !== undefined) {
    if (snapshot.error?.message === error && snapshot.error.status === status) return snapshot;
    const passing = status >= 500 || status === 408 || status === 429; // these say nothing of who may see the rows
    return freeze({ rows: passing ? snapshot.rows : [], status: "error", error: { message: error, status } });
  }
  const next = patch ? patched(snapshot.rows, patch) : reuse(similar, rows);
  return next === snapshot.rows && snapshot.status === "live" ? snapshot : freeze({ rows: next, status: "live", error: null });
}

/**
 * Applies a JSON Patch. It copies only the containers on each path, and those once: a copy is not yet frozen.
 * @param {readonly unknown[] | undefined} rows
 * @param {Operation[]} patch
 * @returns {readonly unknown[]}
 */
export function patched(rows, patch) {
  if (!rows) throw new Error("a patch has come before any rows");
  if (patch.length === 0) return rows;
  const root = [...rows];
  /** @param {string} pointer @returns {[any, string]} */
  const locate = (pointer) => {
    const keys = pointer.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    /** @type {any} */
    let parent = root;
    for (const key of keys.slice(0, -1)) {
      if (!Object.hasOwn(parent, key)) throw new Error(`a patch names ${pointer}, which is missing`);
      const child = parent[key];
      parent = Object.isFrozen(child) ? put(parent, key, Array.isArray(child) ? [...child] : { ...child }) : child;
    }
    return [parent, keys[keys.length - 1]];
  };
  /** @param {string} pointer */
  const remove = (pointer) => {
    const [parent, key] = locate(pointer);
    const value = parent[key];
    if (Array.isArray(parent)) parent.splice(+key, 1);
    else delete parent[key];
    return value;
  };
  for (let { op, path, from = "", value } of patch) {
    if (op === "remove") {
      remove(path);
      continue;
    }
    if (op === "move") value = remove(from);
    const [parent, key] = locate(path);
    if (op !== "replace" && Array.isArray(parent)) parent.splice(+key, 0, value);
    else put(parent, key, value);
  }
  return root;
}

/**
 * Returns what equals next, made as far as it can be of old's objects. Rows keep their identity across
 * connections by this.
 * @param {any} old
 * @param {any} next
 * @returns {any}
 */
function reuse(old, next) {
  if (old === next || !isContainer(old) || !isContainer(next) || Array.isArray(old) !== Array.isArray(next)) return next;
  if (Array.isArray(next)) {
    if (old.length === 0) return next.length === 0 ? old : next;
    /** @type {Map<string, unknown[]>} */
    const unused = new Map();
    for (const element of [...old].reverse()) {
      const text = spell(element);
      if (!unused.get(text)?.push(element)) unused.set(text, [element]);
    }
    const equal = next.map((element) => unused.get(spell(element))?.pop());
    // An element that has changed is taken to be the leftover whose first member, usually its key, is the same.
    const first = (/** @type {any} */ element) => (isContainer(element) ? Object.values(element)[0] : undefined);
    const left = new Map([...unused.values()].flat().map((element) => [first(element), element]));
    next = next.map((element, i) => equal[i] ?? reuse(left.get(first(element)), element));
  } else {
    next = { ...next };
    for (const key of Object.keys(next)) if (Object.hasOwn(old, key)) put(next, key, reuse(old[key], next[key]));
  }
  const keys = Object.keys(next);
  return keys.length === Object.keys(old).length && keys.every((key) => Object.hasOwn(old, key) && old[key] === next[key]) ? old : next;
}

/**
 * Returns a text that only equal values share: canonical JSON (RFC 8785), unless a number could be taken for a BigInt.
 * @param {any} value
 * @returns {string}
 */
function spell(value) {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) return value.toExponential();
  if (!isContainer(value)) return typeof value === "string" ? JSON.stringify(value) : String(value);
  if (Array.isArray(value)) return `[${value.map(spell)}]`;
  return `{${Object.keys(value).sort().map((key) => `${spell(key)}:${spell(value[key])}`)}}`;
}

/**
 * Returns the digest by which a server knows rows, or "" on a page that is denied cryptography.
 * @param {unknown} rows
 */
export async function digest(rows) {
  const hash = await globalThis.crypto?.subtle?.digest("SHA-256", new TextEncoder().encode(spell(rows)));
  return hash ? btoa(String.fromCharCode(...new Uint8Array(hash, 0, 18))) : "";
}

/**
 * Returns the error of an answer that is not the one hoped for.
 * @param {Response} response
 */
export async function failureOf(response) {
  const { status, headers } = response, type = headers.get("Content-Type") ?? "";
  const reading = type.includes("json") ? response.json().then((body) => body?.error) : type.startsWith("text/plain") ? response.text() : undefined;
  const said = await reading?.catch(() => undefined);
  const message = (typeof said === "string" && said.trim()) || `the server has answered with status ${status}`;
  return Object.assign(new Error(message), { status });
}

/**
 * Shows an error of the application's without throwing it.
 * @param {unknown} error
 */
export function report(error) {
  (globalThis.reportError ?? console.error)(error);
}

/**
 * Parses JSON, with a BigInt for each integer that a number cannot hold.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  // Such integers go through as strings. The server never sends this control character unescaped, but text
  // may hold it, so the mark has a random part too.
  const mark = `\u007f${Math.random()}:`;
  let quoted = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') quoted = !quoted;
    return quoted || !/^-?\d+$/.test(token) || Number.isSafeInteger(+token) ? token : `"${mark}${token}"`;
  });
  return JSON.parse(marked, (_, value) => (typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value));
}

/**
 * Sets a member. Assignment would take one named __proto__ for the prototype.
 * @param {object} container
 * @param {string} key
 * @param {unknown} value
 */
function put(container, key, value) {
  Object.defineProperty(container, key, { value, writable: true, enumerable: true, configurable: true });
  return value;
}

/**
 * @param {unknown} value
 * @returns {boolean}
 */
function isContainer(value) {
  return typeof value === "object" && value !== null;
}

/**
 * @template T
 * @param {T} value
 * @returns {T}
 */
export function freeze(value) {
  if (isContainer(value) && !Object.isFrozen(value)) Object.values(Object.freeze(value)).forEach(freeze);
  return value;
}
