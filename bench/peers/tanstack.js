// The workloads on TanStack DB. Rows arrive through the sync interface, which skips optimistic state, and
// each collection builds a B-tree index for every column that a query filters, joins or sorts by.
import {
  BTreeIndex,
  and,
  caseWhen,
  count,
  createCollection,
  createLiveQueryCollection,
  eq,
  gt,
  gte,
  inArray,
  materialize,
  multiply,
  subtract,
  sum,
} from "@tanstack/db";
import { keyOf, play } from "./play.js";

/**
 * @import { Collection, InitialQueryBuilder, QueryBuilder, SyncConfig } from "@tanstack/db"
 * @import { Header, Peer, Value } from "./play.js"
 * @typedef {Record<string, any>} AnyRow The tables are known only when the script runs.
 * @typedef {QueryBuilder<any>} Query
 */

/**
 * @param {Record<string, Collection<AnyRow>>} tables
 * @returns {Record<string, (q: InitialQueryBuilder, ...args: Value[]) => Query>}
 */
function queriesOn({ issue, person, comment, tag, story, vote, customer, orders, lineitem, member, message }) {
  /** @type {(q: InitialQueryBuilder) => Query} */
  const open = (q) => q.from({ i: issue }).where(({ i }) => eq(i.open, 1));

  // A computed sort key turns off lazy loading, which reads the table again whenever a row leaves the
  // window. On this traffic that is several times faster than an indexed key.
  /** @type {(query: Query, limit: number) => Query} */
  const newest = (query, limit) =>
    query
      .orderBy((/** @type {AnyRow} */ { i }) => subtract(i.modified, 0), "desc")
      .orderBy((/** @type {AnyRow} */ { i }) => i.id)
      .limit(limit);

  /** @type {(q: InitialQueryBuilder, alias: string, id: any) => unknown} */
  const personOf = (q, alias, id) =>
    materialize(
      q
        .from({ [alias]: person })
        .where((row) => eq(row[alias].id, id))
        .findOne(),
    );

  /** @type {(q: InitialQueryBuilder, id: any, limit?: number) => unknown} */
  const commentsOf = (q, id, limit) => {
    const all = q
      .from({ c: comment })
      .where(({ c }) => eq(c.issue_id, id))
      .orderBy(({ c }) => c.created, "desc")
      .orderBy(({ c }) => c.id);
    return materialize((limit ? all.limit(limit) : all).select(({ c }) => ({ ...c, author: personOf(q, "author", c.author_id) })));
  };

  /** @type {(q: InitialQueryBuilder, children: Collection<AnyRow>, column: string, id: any) => unknown} */
  const countOf = (q, children, column, id) =>
    materialize(
      q
        .from({ child: children })
        .where(({ child }) => eq(child[column], id))
        .select(({ child }) => ({ n: count(child[column]) }))
        .findOne(),
    );

  /** @type {(q: InitialQueryBuilder, limit: number, column?: string, id?: Value) => Query} */
  const board = (q, limit, column, id) =>
    newest(column ? open(q).where((/** @type {AnyRow} */ { i }) => eq(i[column], id)) : open(q), limit).select(
      (/** @type {AnyRow} */ { i }) => ({
        ...i,
        assignee: personOf(q, "assignee", i.assignee_id),
        replies: countOf(q, comment, "issue_id", i.id),
        comments: commentsOf(q, i.id, 3),
      }),
    );

  /** @type {(q: InitialQueryBuilder) => Query} */
  const sales = (q) =>
    q
      .from({ c: customer })
      .innerJoin({ o: orders }, ({ c, o }) => eq(o.customer_id, c.id))
      .innerJoin({ l: lineitem }, ({ o, l }) => eq(l.order_id, o.id));
  const revenue = (/** @type {AnyRow} */ l) => sum(multiply(l.price, subtract(100, l.discount)));

  return {
    filter: (q) =>
      q
        .from({ i: issue })
        .where(({ i }) => and(eq(i.open, 1), gte(i.priority, 18)))
        .orderBy(({ i }) => i.id),
    top: (q) => newest(open(q), 50),
    group: (q) =>
      open(q)
        .groupBy((/** @type {AnyRow} */ { i }) => i.project_id)
        .select((/** @type {AnyRow} */ { i }) => ({ project_id: i.project_id, count: count(i.id) }))
        .orderBy((/** @type {AnyRow} */ { $selected }) => $selected.project_id),
    // There is no EXISTS, so this joins the distinct keys of the tagged issues.
    tagged: (q) => {
      const tagged = q
        .from({ t: tag })
        .where(({ t }) => inArray(t.label, ["bug", "urgent"]))
        .select(({ t }) => ({ issue_id: t.issue_id }))
        .distinct();
      const joined = open(q).innerJoin({ tagged }, (/** @type {AnyRow} */ { i, tagged }) => eq(tagged.issue_id, i.id));
      return newest(joined, 50).select((/** @type {AnyRow} */ { i }) => ({ ...i }));
    },
    board: (q) => board(q, 50),
    personBoard: (q, id) => board(q, 10, "assignee_id", id),
    projectBoard: (q, id) => board(q, 20, "project_id", id),
    thread: (q, id) =>
      q
        .from({ i: issue })
        .where(({ i }) => eq(i.id, id))
        .select(({ i }) => ({ ...i, assignee: personOf(q, "assignee", i.assignee_id), comments: commentsOf(q, i.id) })),
    frontPage: (q) =>
      q
        .from({ s: story })
        .orderBy(({ s }) => s.id, "desc")
        .limit(30)
        .select(({ s }) => ({ ...s, votes: countOf(q, vote, "story_id", s.id) })),
    mostVoted: (q) =>
      q
        .from({ s: story })
        .innerJoin({ v: vote }, ({ s, v }) => eq(v.story_id, s.id))
        .groupBy(({ s }) => [s.id, s.title])
        .select(({ s, v }) => ({ id: s.id, title: s.title, votes: count(v.voter_id) }))
        .orderBy(({ $selected }) => $selected.votes, "desc")
        .orderBy(({ $selected }) => $selected.id)
        .limit(30),
    unshipped: (q) =>
      sales(q)
        .where((/** @type {AnyRow} */ { c, l }) => and(eq(c.segment, "building"), eq(l.shipped, 0)))
        .groupBy((/** @type {AnyRow} */ { o }) => [o.id, o.placed])
        .select((/** @type {AnyRow} */ { o, l }) => ({ id: o.id, placed: o.placed, revenue: revenue(l) }))
        .orderBy((/** @type {AnyRow} */ { $selected }) => $selected.revenue, "desc")
        .orderBy((/** @type {AnyRow} */ { $selected }) => $selected.id)
        .limit(10),
    byNation: (q) =>
      sales(q)
        .groupBy((/** @type {AnyRow} */ { c }) => c.nation)
        .select((/** @type {AnyRow} */ { c, l }) => ({ nation: c.nation, revenue: revenue(l), items: count(l.order_id) }))
        .orderBy((/** @type {AnyRow} */ { $selected }) => $selected.nation),
    // Joins are on equality alone, so the comparison goes inside the sum.
    unread: (q, user) =>
      q
        .from({ m: member })
        .where(({ m }) => eq(m.user_id, user))
        .leftJoin({ said: message }, ({ m, said }) => eq(said.room_id, m.room_id))
        .groupBy(({ m }) => m.room_id)
        .select(({ m, said }) => ({ room_id: m.room_id, unread: sum(caseWhen(gt(said.id, m.last_read), 1, 0)) }))
        .orderBy(({ $selected }) => $selected.room_id),
  };
}

/** @type {(name: string, value: any) => unknown} Gives a row the shape that it has in SQL. */
function likeSQL(name, value) {
  if (name.startsWith("$")) return undefined;
  if ((name === "replies" || name === "votes") && typeof value !== "number") return value?.n ?? 0;
  return value ?? null;
}

/** @type {(header: Header) => Peer} */
function start({ tables }) {
  /** @type {Record<string, Collection<AnyRow>>} */
  const collections = {};
  /** @type {Record<string, Parameters<SyncConfig<AnyRow>["sync"]>[0]>} */
  const feeds = {};
  for (const table of tables) {
    collections[table.name] = createCollection({
      getKey: (/** @type {AnyRow} */ row) => keyOf(table, row),
      autoIndex: "eager",
      defaultIndexType: BTreeIndex,
      defaultStringCollation: { stringSort: "lexical" },
      startSync: true,
      gcTime: 0,
      sync: {
        rowUpdateMode: "full",
        sync(feed) {
          feeds[table.name] = feed;
          feed.markReady();
        },
      },
    });
  }
  const open = (/** @type {(q: InitialQueryBuilder) => Query} */ query) => {
    const view = createLiveQueryCollection({ query, startSync: true });
    const subscription = view.subscribeChanges(() => {});
    return {
      rows: () => JSON.parse(JSON.stringify(view.toArray, likeSQL)),
      close() {
        subscription.unsubscribe();
        return view.cleanup();
      },
    };
  };
  const queries = queriesOn(collections);
  return {
    open: ({ query, args }) => open((q) => queries[query](q, ...args)),
    // A transaction covers one collection, so a step that changes several commits once on each.
    prepare(changes) {
      const touched = [...new Set(changes.map(({ table }) => feeds[table.name]))];
      return async () => {
        for (const feed of touched) feed.begin();
        for (const { table, key, before, after } of changes) {
          feeds[table.name].write(after ? { type: before ? "update" : "insert", value: after } : { type: "delete", key });
        }
        for (const feed of touched) await feed.commit();
      };
    },
  };
}

await play(start);
