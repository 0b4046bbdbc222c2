// The workloads as Turso's materialized views, on a file with the same tables, indexes and durability as
// Freshet's. Writes go through prepared statements of the native binding, below its synchronous client,
// which makes five more calls for each. A commit only stores the views: they are read after the timing.
import { join } from "node:path";
import { Database } from "@tursodatabase/database/compat";
import { play } from "./play.js";

/**
 * @import { Change, Header, Peer, Value, Watch } from "./play.js"
 * @typedef {{sql: string, values: Value[]}} Write
 */

const done = 2; // what a statement's last step returns; the others ask for I/O

/**
 * Turso takes no parameter and no ORDER BY in a view. So arguments are written in, and the reader sorts,
 * unless a LIMIT makes the order part of the view.
 * @param {Watch} watch
 */
function definitionOf({ sql, args }) {
  const literals = args.map((arg) => (typeof arg === "string" ? `'${arg.replaceAll("'", "''")}'` : String(arg)));
  const query = sql.replaceAll("?", () => literals.shift() ?? "NULL");
  const order = query.match(/ORDER BY (?!.*(LIMIT|\)))[^]*$/s)?.[0] ?? "";
  // To the reader, the columns are the view's own.
  return { query: query.slice(0, query.length - order.length), order: order.replaceAll(/\w+\./g, "") };
}

/**
 * An update names only the columns that change, which spares the other columns' indexes.
 * @type {(change: Change) => Write}
 */
function writeOf({ table, before, after }) {
  const { name, columns, key } = table;
  const equals = (/** @type {string} */ column) => `${column} = ?`;
  const where = `WHERE ${key.map(equals).join(" AND ")}`;
  const valuesOf = (/** @type {string[]} */ some) => some.map((column) => (after ?? before ?? {})[column]);
  if (!before) return { sql: `INSERT INTO ${name} VALUES (${columns.map(() => "?")})`, values: valuesOf(columns) };
  if (!after) return { sql: `DELETE FROM ${name} ${where}`, values: valuesOf(key) };
  const changed = columns.filter((column) => before[column] !== after[column]);
  const set = changed.length > 0 ? changed : columns.slice(-1);
  return { sql: `UPDATE ${name} SET ${set.map(equals)} ${where}`, values: valuesOf([...set, ...key]) };
}

/** @type {(header: Header) => Peer} */
function start({ dir, schema }) {
  const db = new Database(join(dir, "turso.db"), { experimental: ["views"] });
  db.exec(`PRAGMA synchronous = FULL; ${schema}`);

  /** @type {Map<string, ReturnType<Database["prepare"]>>} */
  const prepared = new Map();
  /** @type {(write: Write) => () => void} */
  const runnerOf = ({ sql, values }) => {
    const statement = prepared.get(sql) ?? db.prepare(sql);
    prepared.set(sql, statement);
    return () => {
      statement.stmt.reset();
      statement.bind(values);
      while (statement.stmt.stepSync()[0] !== done) statement.db.ioLoopSync();
    };
  };

  let opened = 0;
  const open = (/** @type {Watch} */ watch) => {
    const name = `view_${++opened}`;
    const { query, order } = definitionOf(watch);
    db.exec(`CREATE MATERIALIZED VIEW ${name} AS ${query}`);
    return { rows: () => db.prepare(`SELECT * FROM ${name} ${order}`).all(), close: () => db.exec(`DROP VIEW ${name}`) };
  };
  return {
    open,
    refusal(watch) {
      try {
        open(watch).close();
      } catch (error) {
        // Its message may go on with a dump of the plan.
        return `refuses: ${String(error).replace(/^.*Parse error: /, "").replace(/ ?[({].*/s, "")}`;
      }
    },
    prepare(changes) {
      const writes = changes.map(writeOf);
      if (writes.length > 1) {
        writes.unshift({ sql: "BEGIN", values: [] });
        writes.push({ sql: "COMMIT", values: [] });
      }
      const runners = writes.map(runnerOf);
      return () => runners.forEach((run) => run());
    },
  };
}

await play(start);
