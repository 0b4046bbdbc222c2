// Plays a workload on a peer. Standard input is a Header and then the workload's stream. Standard output
// is one JSON object, which peers.go reads.
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";

/**
 * @typedef {string | number | null} Value
 * @typedef {Record<string, Value>} Row
 * @typedef {{name: string, columns: string[], key: string[]}} Table
 * @typedef {{table: Table, key: string | number, before?: Row, after?: Row}} Change
 * @typedef {{insert?: string, update?: string, delete?: string, row?: Row, key?: Row}} StreamChange
 * @typedef {{tx?: StreamChange[], watch?: string, query?: string, args?: Value[], unwatch?: string}} StreamStep
 * @typedef {{query: string, sql: string, args: Value[]}} Watch A query by its name and as SQL.
 * @typedef {{rows: () => unknown[], close: () => unknown}} View
 *
 * @typedef {object} Header
 * @property {Table[]} tables
 * @property {string} schema The statements that create the tables and their indexes.
 * @property {string} dir An empty directory for the peer's files.
 * @property {number} load How many steps there are of each part of the script. The rest are timed.
 * @property {number} views
 * @property {number} warm
 * @property {number} budget Milliseconds for warming up, and as many for the timed steps.
 * @property {number} opening Milliseconds that opening the views may be expected to take.
 *
 * @typedef {object} Peer
 * @property {(watch: Watch) => View} open
 * @property {(watch: Watch) => string | undefined} [refusal] Why it cannot open a view. It is asked while the tables are empty.
 * @property {(changes: Change[]) => () => unknown} prepare Returns what commits the changes, which alone is timed.
 */

/** @param {(header: Header) => Peer} start */
export async function play(start) {
  const [first, ...lines] = (await text(process.stdin)).trimEnd().split("\n");
  /** @type {Header} */
  const header = JSON.parse(first);
  const peer = start(header);
  const watches = lines.filter((line) => line.startsWith('{"watch"')).map((line) => watchOf(JSON.parse(line)));
  const queries = new Map(watches.map((watch) => [watch.query, watch]));
  const refusal = [...queries.values()].map((watch) => peer.refusal?.(watch)).find(Boolean);
  const outcome = refusal ? { refusal } : await time(peer, header, lines);
  process.stdout.write(JSON.stringify(outcome), () => process.exit());
}

/** @type {(step: StreamStep) => Watch} */
const watchOf = ({ watch = "", query = "", args = [] }) => ({ query: watch.split("/")[0], sql: query, args });

/**
 * @param {Peer} peer
 * @param {Header} header
 * @param {string[]} lines
 */
async function time(peer, header, lines) {
  /** @type {Map<string, View>} */
  const views = new Map();
  const resolve = resolver(header.tables);
  const steps = lines.map((line) => {
    /** @type {StreamStep} */
    const step = JSON.parse(line);
    const { tx, watch, unwatch = "" } = step;
    if (tx) return { counts: 1, run: peer.prepare(tx.map(resolve)) };
    if (watch) return { counts: 1, run: () => views.set(watch, peer.open(watchOf(step))) };
    const close = () => {
      const view = views.get(unwatch);
      views.delete(unwatch);
      return view?.close();
    };
    return { counts: 0, run: close };
  });

  let at = 0;
  /** Plays up to a step, or until the time is up. */
  const playTo = async (/** @type {number} */ end, /** @type {number} */ budget) => {
    const start = performance.now();
    let counted = 0;
    while (at < end && (counted === 0 || performance.now() - start < budget)) {
      counted += steps[at].counts;
      const pending = steps[at++].run();
      if (pending instanceof Promise) await pending;
    }
    await setImmediate(); // work that the peer has put off is part of its time
    return { counted, milliseconds: performance.now() - start };
  };
  const traffic = header.load + header.views;
  await playTo(header.load, Infinity);
  const loaded = performance.now();
  // The first view builds indexes. The next few tell whether all of them can open in time.
  await playTo(traffic, 0);
  const sample = await playTo(traffic, 1000);
  if (((traffic - at) * sample.milliseconds) / sample.counted < header.opening) await playTo(traffic, Infinity);
  const opened = at - header.load;
  const opening = Math.round((performance.now() - loaded) * 1e6);
  at = traffic;
  await playTo(traffic + header.warm, header.budget);
  const { counted, milliseconds } = await playTo(steps.length, header.budget);
  return {
    opened,
    opening,
    played: at - traffic,
    nanoseconds: Math.round((milliseconds * 1e6) / counted),
    ...read(views),
  };
}

/** @param {Map<string, View>} views */
function read(views) {
  try {
    return { views: Object.fromEntries([...views].map(([name, view]) => [name, view.rows()])) };
  } catch (error) {
    return { unreadable: error instanceof Error ? error.message : String(error) };
  }
}

/**
 * Follows the tables' rows, so that a peer is handed each change's key and old row for nothing.
 * @param {Table[]} tables
 * @returns {(change: StreamChange) => Change}
 */
function resolver(tables) {
  const stores = Object.fromEntries(tables.map((table) => [table.name, { table, rows: new Map() }]));
  return (change) => {
    const { table, rows } = stores[change.insert ?? change.update ?? change.delete ?? ""];
    const key = keyOf(table, change.row ?? change.key ?? {});
    const before = rows.get(key);
    rows.set(key, change.row);
    return { table, key, before, after: change.row };
  };
}

/**
 * @param {Table} table
 * @param {Row} row
 */
export function keyOf({ key }, row) {
  return key.length === 1 ? (row[key[0]] ?? "") : key.map((column) => row[column]).join("/");
}
