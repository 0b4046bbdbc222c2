// Package postgres gives live views of a Postgres database.
//
// [Follow] copies chosen tables into memory or a SQLite file, and keeps them up by logical replication. Its
// [Follower.DB] is an ordinary database to watch, in SQLite's dialect. Each state of it is one that Postgres
// has committed. Writes go to Postgres, and [Follower.Sync] waits until they show.
//
// The server must be of version 15 or later, with wal_level = logical. docs/postgres.md has the rest.
package postgres
