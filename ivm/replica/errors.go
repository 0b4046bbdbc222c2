package replica

import (
	"errors"

	"github.com/freshet-db/freshet/ivm/internal/replication"
	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
	"github.com/freshet-db/freshet/ivm/replica/internal/primary"
)

// Errors to match with errors.Is.
var (
	ErrOtherDatabase = broker.ErrForeign        // a stream or a position is not this database's
	ErrFormat        = broker.ErrFormat         // a newer Freshet has written the stream
	ErrUnpublishable = primary.ErrUnpublishable // a table's changes cannot be captured
	ErrNotPinned     = errors.New("the file is not published to the stream")
	ErrBehind        = errors.New("the file may be behind its stream") // see PublishOptions.StartOver
	ErrStopped       = replication.ErrStopped
)
