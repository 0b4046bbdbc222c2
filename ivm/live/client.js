// Freshet's browser client. It follows all of a page's views on one connection.
//
//   const live = connect("/live/");
//   const board = live.view("Board", { project: 7 });
//   board.subscribe(({ rows }) => render(rows));

/**
 * One state of a view. It is frozen, and whatever did not change is the same object as in the last one.
 * @template Row
 * @typedef {object} Snapshot
 * @property {readonly Row[]} rows The last result received, or none once the view is refused.
 * @property {"loading" | "live" | "reconnecting" | "error"} status Only while "live" are the rows current.
 * @property {Failure | null} error What the server said, while the status is "error".
 */

/** @typedef {{ readonly message: string, readonly status: number }} Failure */

/**
 * A store for React's useSyncExternalStore and Svelte's $. It is followed while it has subscribers.
 * @template Row
 * @typedef {object} View
 * @property {(listener: (snapshot: Snapshot<Row>) => void) => () => void} subscribe
 *   Calls the listener now and after each change, until the returned function is called.
 * @property {() => Snapshot<Row>} getSnapshot
 */

/** @typedef {string | number | bigint | boolean | Uint8Array | { $blob: string } | null} Value */
/** @typedef {Record<string, Value | readonly Value[] | undefined>} Params */

/**
 * @typedef {object} Client
 * @property {<Row = Record<string, any>>(name: string, params?: Params) => View<Row>} view
 *   Returns the same store for equal names and parameters, so it may be called while rendering.
 *   A Go handler gets each parameter as text, with booleans as 1 and 0, and without those that are null or
 *   undefined. An array is its parameter once for each item. For `freshet serve` each keeps its type.
 */

/**
 * @typedef {object} Options
 * @property {HeadersInit | (() => HeadersInit | Promise<HeadersInit>)} [headers] A function is called for each attempt.
 * @property {RequestCredentials} [credentials] As for fetch.
 */

/** @typedef {{ op: string, path: string, from?: string, value?: unknown }} Operation */
/** @typedef {{ rows?: unknown[], patch?: Operation[], error?: string, status?: number }} News */
/** @typedef {{ target: string, types: string, snapshot: Snapshot<any>, listeners: Set<(snapshot: Snapshot<any>) => void> }} Store */

/** @type {Snapshot<any>} */
const loading = freeze({ rows: [], status: "loading", error: null });

/**
 * Returns a client of the handler at a URL. It connects when a view has a subscriber, and keeps trying.
 * @param {string | URL} url
 * @param {Options} [options]
 * @returns {Client}
 */
export function connect(url, options = {}) {
  /** @type {Map<string, WeakRef<View<any>>>} */
  const views = new Map();
  const forget = new FinalizationRegistry((/** @type {string} */ key) => views.get(key)?.deref() ?? views.delete(key));
  /** @type {Map<Store, View<any>>} Those with subscribers, which must not be collected. */
  const wanted = new Map();
  /** @type {Store[]} */
  let followed = [];
  let connection = new AbortController();
  // The attempt that last delivered. It is kept until its successor has, or the server would drop the
  // views that they share and compute them again.
  const link = { held: new AbortController(), renew };
  let planned = false;

  // Views that come and go in one task cost one new connection, or none if they end up the same.
  function plan() {
    if (planned) return;
    planned = true;
    setTimeout(() => {
      planned = false;
      if (followed.length !== wanted.size || !followed.every((store) => wanted.has(store))) renew();
    });
  }

  function renew() {
    connection.abort();
    const { held } = link;
    setTimeout(() => held.abort(), wanted.size > 0 ? 1000 : 0); // the browser may have no connection to spare
    for (const store of followed) if (!wanted.has(store)) store.snapshot = interrupted(store.snapshot);
    followed = [...wanted.keys()];
    connection = new AbortController();
    if (followed.length > 0) follow(url, options, followed, link, connection.signal);
  }

  /**
   * @param {string} key
   * @param {string} target
   * @param {string} types
   */
  function create(key, target, types) {
    /** @type {Store} */
    const store = { target, types, snapshot: loading, listeners: new Set() };
    /** @type {View<any>} */
    const view = {
      // Both name the view, so that it is not collected while a caller holds either of them alone.
      getSnapshot: () => view && store.snapshot,
      subscribe(listener) {
        listener(store.snapshot);
        /** @type {typeof listener} One function may subscribe twice. */
        const own = (snapshot) => listener(snapshot);
        store.listeners.add(own);
        wanted.set(store, view);
        plan();
        return () => {
          if (store.listeners.delete(own) && store.listeners.size === 0) wanted.delete(store);
          plan();
        };
      },
    };
    views.set(key, new WeakRef(view));
    forget.register(view, key);
    return view;
  }

  return {
    view(name, params = {}) {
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
      const target = `${name}?${query}`, key = `${target}#${types}`;
      return views.get(key)?.deref() ?? create(key, target, String(types));
    },
  };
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

/**
 * Keeps stores up to date until the signal. EventSource would not do: it gives up on any status but 200.
 * @param {string | URL} url
 * @param {Options} options
 * @param {Store[]} stores
 * @param {{ held: AbortController, renew: () => void }} link
 * @param {AbortSignal} signal
 */
async function follow(url, { headers, credentials }, stores, link, signal) {
  const query = new URLSearchParams(stores.map((store) => ["view", store.target]));
  for (const [i, { types }] of stores.entries()) if (types) query.set(`types.${i}`, types);
  const address = `${String(url).replace(/\/?$/, "/")}?${query}`;
  for (let failures = 0; !signal.aborted; failures++) {
    const attempt = new AbortController();
    const abort = () => attempt.abort();
    const abandon = () => link.held === attempt || abort();
    signal.addEventListener("abort", abandon);
    let patience = 60_000;
    let watchdog = setTimeout(abort, patience);
    const alive = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(abort, patience);
    };
    /** @type {News | undefined} */
    let refusal;
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let renewal;
    try {
      const response = await fetch(address, {
        headers: await (typeof headers === "function" ? headers() : headers),
        credentials,
        cache: "no-store",
        signal: attempt.signal,
      });
      if (response.ok && response.body && response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
        for await (const line of lines(response.body, alive)) {
          if (signal.aborted) continue;
          if (line.startsWith(": heartbeat ")) {
            patience = 2 * parseInt(line.slice(12)) + 1000;
            alive();
          } else if (line.startsWith("data: ")) {
            const first = link.held !== attempt;
            if (first) link.held.abort();
            link.held = attempt;
            /** @type {Record<number, News>} */
            const event = parse(line.slice(6));
            publish(stores, (snapshot, i) => (event[i] ? advance(snapshot, event[i]) : snapshot));
            const errors = Object.values(event).filter(({ error }) => error !== undefined);
            if (errors.length === 0) failures = 0;
            // The server has judged the credentials that this connection began with, and there may be newer ones.
            if (!first && errors.some(({ status = 500 }) => status < 500)) renewal ??= setTimeout(() => signal.aborted || link.renew(), 1000);
          }
        }
      } else if (response.status < 500) {
        const body = await response.json().catch(() => null);
        refusal = { error: String(body?.error ?? `status ${response.status}, and no event stream`), status: response.status };
      }
    } catch {
      // Whatever went wrong, a new connection begins with whole results.
    }
    clearTimeout(watchdog);
    clearTimeout(renewal);
    signal.removeEventListener("abort", abandon);
    abort();
    if (signal.aborted) return;
    publish(stores, (snapshot) => (refusal ? advance(snapshot, refusal) : interrupted(snapshot)));
    // The wait is partly random, so that a restarted server is not met by all of its clients at once.
    await new Promise((resolve) => setTimeout(resolve, Math.min(250 * 2 ** failures, 5000) * (0.5 + Math.random())));
  }
}

/**
 * @param {ReadableStream<Uint8Array>} body
 * @param {() => void} alive Called whenever bytes arrive.
 */
async function* lines(body, alive) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unfinished = "";
  for (let read; !(read = await reader.read()).done; ) {
    alive();
    const parts = decoder.decode(read.value, { stream: true }).split("\n");
    parts[0] = unfinished + parts[0];
    unfinished = parts.pop() ?? "";
    yield* parts;
  }
}

/**
 * Moves every store before it tells any listener, so that no listener sees two versions.
 * @param {Store[]} stores
 * @param {(snapshot: Snapshot<any>, index: number) => Snapshot<any>} next
 */
function publish(stores, next) {
  const snapshots = stores.map((store, i) => next(store.snapshot, i));
  const changed = stores.filter((store, i) => store.snapshot !== snapshots[i]);
  stores.forEach((store, i) => (store.snapshot = snapshots[i]));
  for (const store of changed) {
    for (const listener of [...store.listeners]) {
      try {
        if (store.listeners.has(listener)) listener(store.snapshot);
      } catch (error) {
        (globalThis.reportError ?? console.error)(error);
      }
    }
  }
}

/**
 * @param {Snapshot<any>} snapshot
 * @returns {Snapshot<any>}
 */
function interrupted(snapshot) {
  return snapshot.status === "live" ? freeze({ ...snapshot, status: "reconnecting" }) : snapshot;
}

/**
 * @param {Snapshot<any>} snapshot
 * @param {News} news
 * @returns {Snapshot<any>}
 */
function advance(snapshot, { rows, patch, error, status = 500 }) {
  if (error !== undefined) {
    if (snapshot.error?.message === error && snapshot.error.status === status) return snapshot;
    const passing = status >= 500 || status === 408 || status === 429; // these say nothing of who may see the rows
    return freeze({ rows: passing ? snapshot.rows : [], status: "error", error: { message: error, status } });
  }
  const next = patch ? patched(snapshot.rows, patch) : reuse(snapshot.rows, rows);
  return next === snapshot.rows && snapshot.status === "live" ? snapshot : freeze({ rows: next, status: "live", error: null });
}

/**
 * Applies a JSON Patch. It copies only the containers on each path, and those once: a copy is not yet frozen.
 * @param {readonly unknown[]} rows
 * @param {Operation[]} patch
 */
function patched(rows, patch) {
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
 * @param {any} next Newly parsed; it is changed.
 * @returns {any}
 */
function reuse(old, next) {
  if (!isContainer(old) || !isContainer(next) || Array.isArray(old) !== Array.isArray(next)) return next;
  if (Array.isArray(next)) {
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
    next.forEach((element, i) => (next[i] = equal[i] ?? reuse(left.get(first(element)), element)));
  } else {
    for (const key of Object.keys(next)) if (Object.hasOwn(old, key)) put(next, key, reuse(old[key], next[key]));
  }
  const keys = Object.keys(next);
  return keys.length === Object.keys(old).length && keys.every((key) => Object.hasOwn(old, key) && old[key] === next[key]) ? old : next;
}

/**
 * Returns a text that only equal values share.
 * @param {any} value
 * @returns {string}
 */
function spell(value) {
  if (!isContainer(value)) return typeof value === "string" ? JSON.stringify(value) : typeof value + value;
  if (Array.isArray(value)) return `[${value.map(spell)}]`;
  return `{${Object.keys(value).sort().map((key) => spell(key) + spell(value[key]))}}`;
}

/**
 * Parses JSON, with a BigInt for each integer that a number cannot hold.
 * @param {string} text
 * @returns {any}
 */
function parse(text) {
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
function freeze(value) {
  if (isContainer(value) && !Object.isFrozen(value)) Object.values(Object.freeze(value)).forEach(freeze);
  return value;
}
