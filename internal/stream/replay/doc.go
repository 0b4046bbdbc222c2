// Package replay runs the steps of a mutation stream on an engine, and checks its views against SQLite.
//
// # Verifying
//
// A [Verifier] accepts any answer that SQL allows:
//
//   - Where the order is open, each row must be one of those that tie for its position. The elements of a nested
//     result or a group_concat may come in any order, for as long as theirs is open.
//   - Among equal values, 1 matches 1.0, and 'a' matches 'A' if the schema or query names NOCASE or RTRIM.
//   - Reals are compared to about nine digits.
//   - Where a subquery chooses a value among ties, or a group has a bare column, only the other columns are compared.
//   - Nothing is compared if the result depends on the time, or on which tied rows a subquery in FROM or WHERE keeps.
//
// Choices inside a query are found by having SQLite break the ties both ways. If both agree by chance and the view has
// made a third choice, that is reported as a difference.
package replay
