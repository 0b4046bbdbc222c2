// Package physical chooses how a logical plan is run: access paths, join order and operators. The
// outcome is an immutable value, made before any operator is.
//
// It is not the user's API, and may change in any release. Programs import package ivm.
//
// # Choosing
//
// The planner sends each relation a request: a filter, an order, and whether reading may stop early. Where there
// are several ways to meet it, it builds each as an alternative, and keeps the one whose estimate is least
// (choose.go). So a rule only has to be right, and rules combine by themselves. Tests take the alternatives at
// random. Planning has a fixed allowance of work. Past it, each remaining choice takes its default, so a very
// large query may get a slower plan. The alternatives are:
//
//   - For a table: each index that no other beats, SQLite's sorter, an Index that all partitions share, and one
//     read for each arm of an OR (build_declared.go, build_union.go).
//   - For a join: a beam search over orders, in which sorting and each subquery are steps too; SQLite's order;
//     starting from an EXISTS or a list; all the rest as one inner side with its own LIMIT; an EquiJoin for a
//     step; and one join for each arm of an OR (join_order.go, build_nested_join.go, equijoin.go, build_split.go).
//   - For a limit on a rank: each partition alone as far as the limit, or one Window over all rows (window.go).
//   - For an aggregate: all rows at once; group by group, listed by a table or by Skip; one table grouped before
//     the join; and totals from SQLite (build_aggregate.go, build_groups.go, build_eager.go).
//
// For example, "SELECT topic, max(score) FROM post GROUP BY topic" goes group by group if post has an index on
// (topic, score). Skip lists the topics. Each opens an aggregate whose request is the first row by descending
// score, which that index meets with one seek.
//
// # Estimates
//
// An estimate has the work for all partitions, that before a partition's first row, and that for each row, so it
// can price a stream that stops early. Row counts come from probing an index, from a sample of 128 rows spread
// over the table, and from sqlite_stat1. A first pass looks at no table, and its plan stands if it met no choice.
// A plan that went by the arguments, as for a rare tag beside a common one, is chosen anew for each view.
//
// # Missing indexes
//
// A memory table builds exactly the index that is asked for, over only the rows that pass the constant filter,
// and drops it with its last reader unless it stands for a CREATE INDEX. On a file that lacks an index:
//
//   - For an argument, SQLite scans the table for each of the first views. Once there are about ten, later ones
//     share an Index of the table's used columns.
//   - For a join or a subquery, the table is read once into an Index.
//   - For an order, SQLite sorts. The view holds spare rows, up to a sixteenth of those sorted, so that it seldom
//     sorts again.
package physical
