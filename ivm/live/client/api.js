// Freshet's browser client. client.d.ts describes it.
//
//   const live = connect("/live/");
//   const board = live.view("Board", { project: 7 });
//   board.subscribe(({ rows }) => render(rows));
//
// A Page has the stores of one tab. Tabs chooses one tab of the browser to hold the Link, which talks to the server.

/** @import { Client, Health, MovableView, Options, Params, Snapshot, Store, View } from "./client.js" */
/** @import { State } from "./page.js" */
import { Page, newState, notify } from "./page.js";
import { addressOf } from "./params.js";
import { freeze, loading } from "./rows.js";
export { renderList } from "./list.js";

/**
 * @param {string | URL} url
 * @param {Options} [options]
 * @returns {Client}
 */
export function connect(url, options = {}) {
  const page = new Page(String(url).replace(/\/?$/, "/"), options);
  /** @type {Map<string, WeakRef<State>>} */
  const states = new Map();
  const forget = new FinalizationRegistry((/** @type {string} */ key) => states.get(key)?.deref() ?? states.delete(key));
  /** @type {WeakMap<State, View<any>>} */
  const views = new WeakMap();

  /** @type {Client["view"]} */
  function view(name, params = {}) {
    const address = addressOf(name, params);
    const state = states.get(address.key)?.deref() ?? newState(address, { ...params });
    const known = views.get(state);
    if (known) return known;
    const store = storeOf(state, loading, (followed) => page.follow(state, followed));
    views.set(state, store);
    states.set(address.key, new WeakRef(state));
    forget.register(state, address.key);
    return store;
  }

  return {
    view,
    movable: (name, params) => movable((given) => view(name, given), params),
    write: (send, overlays) => page.write(send, overlays),
    health: storeOf(page.health, page.health.snapshot, () => {}),
  };
}

/**
 * @template {Health} T
 * @param {{ snapshot: T, listeners: Set<(snapshot: T) => void> }} state
 * @param {T} initial
 * @param {(followed: boolean) => void} follow Told when the first subscriber comes, and when the last has gone.
 * @returns {Store<T>}
 */
function storeOf(state, initial, follow) {
  return {
    getSnapshot: () => state.snapshot,
    getServerSnapshot: () => initial,
    subscribe(listener) {
      listener(state.snapshot);
      /** @type {typeof listener} One function may subscribe twice. */
      const own = (snapshot) => listener(snapshot);
      if (state.listeners.add(own).size === 1) follow(true);
      return () => void (state.listeners.delete(own) && state.listeners.size === 0 && follow(false));
    },
  };
}

/**
 * Returns a store that shows one view until the next has loaded.
 * @param {(params?: Params) => View<any>} viewOf
 * @param {Params} [params]
 * @returns {MovableView<any>}
 */
function movable(viewOf, params) {
  let next = viewOf(params), shown = next;
  /** @type {{ snapshot: Snapshot<any>, listeners: Set<(snapshot: Snapshot<any>) => void> }} */
  const state = { snapshot: shown.getSnapshot(), listeners: new Set() };
  /** @type {Map<View<any>, () => void>} */
  const stops = new Map();

  function update() {
    if (next.getSnapshot() !== loading || shown.getSnapshot() === loading || state.listeners.size === 0) shown = next;
    for (const [view, stop] of stops) {
      if (state.listeners.size > 0 && (view === shown || view === next)) continue;
      stops.delete(view);
      stop();
    }
    let snapshot = shown.getSnapshot();
    if (shown !== next && snapshot.status !== "reconnecting") snapshot = freeze({ rows: snapshot.rows, status: "loading", error: null });
    const { rows, status, error } = state.snapshot;
    if (snapshot.rows === rows && snapshot.status === status && snapshot.error === error) return;
    state.snapshot = snapshot;
    notify(state);
  }

  function follow() {
    if (state.listeners.size > 0 && !stops.has(next)) {
      const view = next;
      stops.set(view, view.subscribe(() => stops.has(view) && update()));
    }
    update();
  }

  // Nothing keeps the state up to date while it has no subscriber.
  const current = { listeners: state.listeners, get snapshot() { return state.listeners.size > 0 ? state.snapshot : next.getSnapshot(); } };
  return {
    ...storeOf(current, loading, follow),
    setParams(params) {
      next = viewOf(params);
      follow();
    },
  };
}
