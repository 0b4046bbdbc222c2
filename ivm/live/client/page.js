/** @import { Health, Options, Overlay, Params, Snapshot } from "./client.js" */
/** @import { Address } from "./params.js" */
/** @import { Delivery } from "./tabs.js" */
import { pairsOf } from "./params.js";
import { advance, failureOf, freeze, interrupted, loading, report } from "./rows.js";
import { overlaid, unaffected } from "./overlays.js";
import { Tabs } from "./tabs.js";

/**
 * @typedef {object} State What a page knows of one view.
 * @property {Address} address
 * @property {Params} params
 * @property {Set<string>} pairs The parameters as text, to compare with other views'.
 * @property {Snapshot<any>} latest As the server has last said.
 * @property {Snapshot<any>} base Under the overlays. It stays behind while latest may include their writes.
 * @property {Write[]} writes Whose overlays the snapshot has.
 * @property {Snapshot<any>} snapshot What subscribers see.
 * @property {Set<(snapshot: Snapshot<any>) => void>} listeners
 * @property {number} ask Numbers the last time that the page asked for it.
 * @property {number} answered Latest includes every write that had been answered at this ask.
 * @property {{ key: string, rows: readonly any[] }} [like] A view whose rows it probably shares, until it has its own.
 */

/** @typedef {{ overlays: Record<string, Overlay>, done: boolean }} Write */

/**
 * @param {Address} address
 * @param {Params} params
 * @returns {State}
 */
export function newState(address, params) {
  return { address, params, pairs: pairsOf(address), latest: loading, base: loading, writes: [], snapshot: loading, listeners: new Set(), ask: 0, answered: 0 };
}

const worstFirst = ["error", "reconnecting", "loading"];

/** The views that one client follows in one tab, and the writes that it shows ahead of them. */
export class Page {
  /** @type {{ snapshot: Health, listeners: Set<(health: Health) => void> }} */
  health = { snapshot: freeze({ status: "loading", error: null }), listeners: new Set() };
  /** @type {Set<State>} Those with subscribers. */
  #wanted = new Set();
  /** @type {Map<string, State>} Those that have been asked for, by key. */
  #followed = new Map();
  /** @type {Write[]} */
  #writes = [];
  /** @type {Promise<unknown>} Settles when every write so far has. */
  #sending = Promise.resolve();
  #asks = 0;
  #planned = false;
  #tabs;

  /**
   * @param {string} url
   * @param {Options} options
   */
  constructor(url, options) {
    this.#tabs = new Tabs(url, options, (delivery) => this.#receive(delivery));
  }

  /**
   * Views that come and go in one task cost one request, or none if they end up the same.
   * @param {State} state
   * @param {boolean} wanted
   */
  follow(state, wanted) {
    if (wanted) this.#wanted.add(state);
    else this.#wanted.delete(state);
    if (this.#planned) return;
    this.#planned = true;
    setTimeout(() => this.#carryOut());
  }

  #carryOut() {
    this.#planned = false;
    const before = [...this.#followed.values()];
    const gone = before.filter((state) => !this.#wanted.has(state));
    const come = [...this.#wanted].filter((state) => !this.#followed.has(state.address.key));
    for (const state of come) {
      state.ask = ++this.#asks;
      state.like = mostLike(state, before, this.#wanted);
      this.#followed.set(state.address.key, state);
    }
    for (const state of gone) {
      this.#followed.delete(state.address.key);
      state.snapshot = state.latest = state.base = loading; // another user may have signed in by the time that it is back
      state.writes = [];
      state.like = undefined;
    }
    if (come.length + gone.length > 0) this.#ask();
    this.#publish();
  }

  #ask() {
    this.#tabs.want([...this.#followed.values()].map(({ address, ask, like }) => ({ address, ask, like: like?.key })));
  }

  /**
   * Once the write is answered, its views are asked for again. What comes back is read after the write, on whichever server.
   * @template Result
   * @param {() => Promise<Result>} send
   * @param {Record<string, Overlay>} overlays
   */
  async write(send, overlays) {
    const write = { overlays: { ...overlays }, done: false };
    this.#writes.push(write);
    const sent = this.#sending.then(() => send()); // an undo must not overtake what it undoes
    this.#sending = sent.catch(() => {});
    this.#publish();
    try {
      const result = await sent;
      if (result instanceof Response && !result.ok) throw await failureOf(result);
      write.done = true;
      for (const state of this.#followed.values()) if (changes(write, state)) state.ask = ++this.#asks;
      this.#ask();
      return result;
    } finally {
      if (!write.done) this.#writes = this.#writes.filter((other) => other !== write);
      this.#publish();
    }
  }

  /** @param {Delivery} delivery */
  #receive({ news = [], answers = [], lost }) {
    for (const [key, item] of news) {
      const state = this.#followed.get(key);
      if (!state) continue;
      state.latest = advance(state.latest, item, state.like?.rows);
      state.like = undefined;
    }
    for (const { key, ask } of answers) {
      const state = this.#followed.get(key);
      if (state) state.answered = Math.max(state.answered, ask);
    }
    if (lost) for (const state of this.#followed.values()) state.latest = interrupted(state.latest, lost.why);
    this.#publish();
  }

  /** Moves every store before it tells any listener, so that no listener sees two versions. */
  #publish() {
    const states = [...this.#followed.values()];
    this.#dropOverlays(states);
    const changed = states.filter((state) => show(state, this.#writes.filter((write) => changes(write, state))));
    const healthChanged = this.#checkHealth(states);
    for (const state of changed) notify(state);
    if (healthChanged) notify(this.health);
  }

  /**
   * The overlays of one name go together: rows that include one write may or may not include another that is under way.
   * @param {State[]} states
   */
  #dropOverlays(states) {
    const shown = (/** @type {Write} */ write) => write.done && states.every((state) => state.answered >= state.ask || !changes(write, state));
    const waiting = new Set(this.#writes.flatMap((write) => (shown(write) ? [] : Object.keys(write.overlays))));
    for (const { overlays } of this.#writes) {
      for (const name of Object.keys(overlays)) if (!waiting.has(name)) delete overlays[name];
    }
    this.#writes = this.#writes.filter(({ overlays }) => Object.keys(overlays).length > 0);
  }

  /** @param {State[]} states */
  #checkHealth(states) {
    const worst = worstFirst.map((status) => states.find(({ snapshot }) => snapshot.status === status)).find(Boolean) ?? states[0];
    const { status, error } = worst?.snapshot ?? loading;
    if (status === this.health.snapshot.status && error === this.health.snapshot.error) return false;
    this.health.snapshot = freeze({ status, error });
    return true;
  }
}

/**
 * @param {Write} write
 * @param {State} state
 */
function changes(write, state) {
  return Object.hasOwn(write.overlays, state.address.name);
}

/**
 * Returns the view that a new one most likely replaces.
 * @param {State} state
 * @param {State[]} others
 * @param {Set<State>} wanted
 */
function mostLike(state, others, wanted) {
  let best, most = -1;
  for (const other of others) {
    if (other.address.name !== state.address.name || other.latest.rows.length === 0) continue;
    let score = wanted.has(other) ? 0 : 0.5;
    for (const pair of state.pairs) if (other.pairs.has(pair)) score++;
    if (score >= most) [best, most] = [other, score];
  }
  return best && { key: best.address.key, rows: best.latest.rows };
}

/**
 * Brings a state's snapshot up to date, and reports whether it has changed.
 * @param {State} state
 * @param {Write[]} writes
 */
function show(state, writes) {
  const { latest, base, snapshot } = state;
  if (writes.length === 0) {
    state.writes = writes;
    state.snapshot = state.base = latest;
    return latest !== snapshot;
  }
  const overlays = writes.map((write) => write.overlays[state.address.name]);
  // Each is judged alone, since together an added row and a removed one look like a changed one.
  const precedes = (/** @type {Overlay} */ overlay) => unaffected(base.rows, latest.rows, (rows) => overlaid(rows, [overlay], state.params));
  const refused = latest.status === "error" && latest.rows.length === 0;
  // A view that has been opened since a write began has no rows that are known to come before it.
  const rowless = base === loading || (base.status === "error" && base.rows.length === 0);
  if (refused || (!rowless && overlays.every(precedes))) state.base = latest;
  if (refused || rowless) {
    state.snapshot = state.base;
    return state.base !== snapshot;
  }
  const same = state.base.rows === base.rows && writes.length === state.writes.length && writes.every((write, i) => write === state.writes[i]);
  state.writes = writes;
  if (same && snapshot.status === latest.status && snapshot.error === latest.error) return false;
  state.snapshot = freeze({ ...latest, rows: same ? snapshot.rows : overlaid(state.base.rows, overlays, state.params) });
  return true;
}

/**
 * @template T
 * @param {{ snapshot: T, listeners: Set<(snapshot: T) => void> }} state
 */
export function notify(state) {
  for (const listener of [...state.listeners]) {
    try {
      if (state.listeners.has(listener)) listener(state.snapshot);
    } catch (error) {
      report(error);
    }
  }
}
