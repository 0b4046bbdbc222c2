// The workloads on Rindle's WebAssembly build, through the engine's own Db, below its typed client. It
// makes the indexes that it needs. A commit only hands out its events: they become rows after the timing.
import { FlatArrayView, initWasm } from "@rindle/wasm";
import { Db } from "./node_modules/@rindle/wasm/pkg/rindle.js";
import { play } from "./play.js";

/**
 * @import { Ast, Condition, CorrelatedSubquery, FlatChange, OrderPart, SimpleOp } from "@rindle/wasm"
 * @import { Header, Peer, Row, Value } from "./play.js"
 */

/** @type {(name: string, op: SimpleOp, value: Value) => Condition} */
const compare = (name, op, value) => ({
  type: "simple",
  op,
  left: { type: "column", name },
  right: { type: "literal", value },
});

/** @type {(alias: string, parent: string, child: string, query: Ast) => CorrelatedSubquery} */
const related = (alias, parent, child, query) => ({
  correlation: { parentField: [parent], childField: [child] },
  subquery: { ...query, alias },
});

/** @type {(...conditions: Condition[]) => Condition} */
const openAnd = (...conditions) => ({ type: "and", conditions: [compare("open", "=", 1), ...conditions] });

/** @type {(column: string) => OrderPart[]} */
const newestBy = (column) => [
  [column, "desc"],
  ["id", "asc"],
];

/** @type {(limit: number, ...conditions: Condition[]) => Ast} */
const newest = (limit, ...conditions) => ({
  table: "issue",
  where: openAnd(...conditions),
  orderBy: newestBy("modified"),
  limit,
});

/** @type {(label: string) => Condition} */
const hasTag = (label) => ({
  type: "correlatedSubquery",
  op: "EXISTS",
  related: related(label, "id", "issue_id", { table: "tag", where: compare("label", "=", label) }),
});

const assignee = related("assignee", "assignee_id", "id", { table: "person" });
const author = related("author", "author_id", "id", { table: "person" });
const replies = related("replies", "id", "issue_id", { table: "comment", aggregate: "count" });

/** @type {(limit?: number) => CorrelatedSubquery} */
const comments = (limit) =>
  related("comments", "id", "issue_id", { table: "comment", orderBy: newestBy("created"), limit, related: [author] });

/** @type {(limit: number, ...conditions: Condition[]) => Ast} */
const board = (limit, ...conditions) => ({ ...newest(limit, ...conditions), related: [assignee, replies, comments(3)] });

/** @type {Record<string, (...args: Value[]) => Ast>} */
const queries = {
  filter: () => ({ table: "issue", where: openAnd(compare("priority", ">=", 18)), orderBy: [["id", "asc"]] }),
  top: () => newest(50),
  group: () => ({ table: "issue", where: openAnd(), aggregate: "count", groupBy: ["project_id"] }),
  tagged: () => newest(50, { type: "or", conditions: [hasTag("bug"), hasTag("urgent")] }),
  board: () => board(50),
  personBoard: (id) => board(10, compare("assignee_id", "=", id)),
  projectBoard: (id) => board(20, compare("project_id", "=", id)),
  thread: (id) => ({ table: "issue", where: compare("id", "=", id), related: [assignee, comments()] }),
  frontPage: () => ({
    table: "story",
    orderBy: [["id", "desc"]],
    limit: 30,
    related: [related("votes", "id", "story_id", { table: "vote", aggregate: "count" })],
  }),
};

/** @type {Record<string, string>} What it would need for each of the other queries. */
const lacks = { mostVoted: "ordering by a count", unshipped: "sums", unread: "a subquery tied by >" };

/** @type {(name: string, value: any) => unknown} Gives a row the shape that it has in SQL. */
function likeSQL(name, value) {
  if (name === "bug" || name === "urgent") return undefined;
  return name === "assignee" || name === "author" ? (value[0] ?? null) : value;
}

/** @type {(header: Header) => Peer} */
function start({ tables }) {
  const db = new Db();
  for (const { name, columns, key } of tables) {
    db.registerTable(name, { columns, primaryKey: key.map((column) => columns.indexOf(column)) }, true);
  }
  /** @type {{queryId: number, events: FlatChange[]}[][]} */
  const commits = [];
  let opened = 0;

  const open = (/** @type {Ast} */ query) => {
    const id = ++opened;
    const { schema, snapshot } = db.query(id, query);
    const rows = () => {
      const view = new FlatArrayView(schema);
      view.applyChanges(snapshot);
      for (const commit of commits) {
        for (const { queryId, events } of commit) if (queryId === id) view.applyChanges(events);
      }
      return JSON.parse(JSON.stringify(view.data, likeSQL));
    };
    return { rows, close: () => db.destroyQuery(id) };
  };
  const cells = (/** @type {Row | undefined} */ row) => row && Object.values(row);
  return {
    open: ({ query, args }) => open(queries[query](...args)),
    refusal: ({ query }) => lacks[query] && `cannot express ${lacks[query]}`,
    prepare(changes) {
      const writes = changes.map(({ table, before, after }) => ({ table: table.name, before: cells(before), after: cells(after) }));
      return () => {
        const tx = db.write();
        for (const { table, before, after } of writes) {
          if (!before) tx.add(table, after);
          else if (!after) tx.remove(table, before);
          else tx.edit(table, before, after);
        }
        const changed = tx.commit();
        if (changed.length > 0) commits.push(changed);
      };
    },
  };
}

await initWasm();
await play(start);
