// Package ivm keeps SQL queries live. Open a SQLite file, watch a SELECT, write with ordinary SQL, and
// the result stays up to date, incrementally.
//
//	db, err := ivm.Open(ctx, "app.db")
//	view, err := ivm.Watch[Issue](ctx, db, `SELECT id, title FROM issue WHERE open ORDER BY id DESC LIMIT 50`)
//	for update, err := range view.Updates(ctx) {
//		render(update.Rows()) // or update.Changes()
//	}
//
// A view always equals what its query returns on one committed state of the database, whichever
// connection or process wrote. A write costs what it changes, not what is stored or how many views are open.
//
// A [DB] is a store and its engine. A [View] is a query with its arguments. An [Update] is one version
// of a view's result, and how that differs from the version that its reader saw last. A reader that is
// slow skips versions: it never holds up a writer, and nothing queues for it.
package ivm
