package ivm

import (
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/intercept"
	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/scan"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/pipeline/plan"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Errors of a database. Match them, like the others, with errors.Is.
var (
	ErrClosed            = sqlitedb.ErrClosed            // the database has been closed
	ErrNotDatabase       = sqlitedb.ErrNotDatabase       // the file is something else
	ErrNetworkFilesystem = sqlitedb.ErrNetworkFilesystem // SQLite's locks do not work where the file is
	ErrOpenElsewhere     = sqlitedb.ErrOpenElsewhere     // on this system, the file cannot be shared within the process
	ErrNewerFormat       = schema.ErrNewerFormat         // a newer Freshet has set up the file
	ErrReadOnly          = sqlitedb.ErrReadOnly          // a write where none is allowed
	ErrReplaced          = sqlitedb.ErrReplaced          // the file is gone, or was replaced during the work
	ErrNoSQL             = engine.ErrNoSQL               // the memory store has no SQL connection
)

// Errors of transactions.
var (
	ErrBusy               = sqlitedb.ErrBusy               // the wait for another process's lock ran out
	ErrLockHeldByOwner    = sqlitedb.ErrLockHeldByOwner    // a write would wait for its own transaction
	ErrTransactionAborted = sqlitedb.ErrTransactionAborted // SQLite has rolled back by itself
	ErrBegin              = sqlitedb.ErrBegin
	ErrCallback           = sqlitedb.ErrCallback
	ErrCommit             = sqlitedb.ErrCommit
	ErrRollback           = sqlitedb.ErrRollback
)

// Errors of views.
var (
	ErrNotSelect       = plan.ErrNotSelect        // the text is not one SELECT
	ErrTooLarge        = plan.ErrTooLarge         // it is past a limit on length or nesting
	ErrUnfollowable    = plan.ErrUnfollowable     // its result can change with no write, as with random()
	ErrNotIncremental  = engine.ErrNotIncremental // it needs rerunning, which is not allowed here
	ErrArguments       = engine.ErrArguments      // they do not fit its parameters
	ErrTimeFormat      = engine.ErrTimeFormat     // a time.Time is compared with a column that spells times another way
	ErrUnmatchedColumn = scan.ErrUnmatchedColumn  // a column has no field to go to
	ErrNull            = scan.ErrNull             // a field cannot hold a NULL
	ErrConversion      = scan.ErrConversion       // a field cannot hold a value of that kind
	ErrRange           = scan.ErrRange            // a field cannot hold a number of that size
	ErrUnwatchable     = intercept.ErrUnwatchable // the function does more than give the rows of one SELECT
	ErrViewClosed      = engine.ErrViewClosed
)

// Errors of Apply.
var (
	ErrUnknownTable  = mutation.ErrUnknownTable
	ErrUnknownColumn = mutation.ErrUnknownColumn
	ErrDuplicateKey  = mutation.ErrDuplicateKey
	ErrMissingRow    = mutation.ErrMissingRow
	ErrMissingKey    = mutation.ErrMissingKey
	ErrNotNull       = mutation.ErrNotNull
)
