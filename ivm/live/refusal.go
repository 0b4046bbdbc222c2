package live

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/ivm"
)

// Refuse returns an error for a [Query]'s Args, whose HTTP status (400 to 599) and message the client is
// shown. Of any other error, it is told only that the view has failed.
func Refuse(status int, message string) error {
	if status < 400 || status > 599 {
		return fmt.Errorf("a view was refused with status %d, which is not an error's: %s", status, message)
	}
	return &refusal{status, message}
}

// refusal is an error that is fit to be sent.
type refusal struct {
	status  int
	message string
}

var (
	errFailed   = &refusal{http.StatusInternalServerError, "the view has failed; the server's log says why"}
	errStopping = &refusal{http.StatusServiceUnavailable, "the server is stopping"}
	errSearch   = &refusal{http.StatusBadRequest, "a search is not in the syntax of FTS5"}
	errCount    = &refusal{http.StatusBadRequest, "a parameter that counts rows must be an integer"}
	errMoved    = &refusal{http.StatusConflict, "the view's arguments have changed, and it cannot be opened with the new ones"}

	// After these two, a client opens a new stream.
	errElsewhere   = &refusal{http.StatusConflict, "this server does not have that stream as the client knows it"}
	errCredentials = &refusal{http.StatusConflict, "the stream was opened with other credentials"}
)

func badRequest(err error) *refusal { return &refusal{http.StatusBadRequest, err.Error()} }

func (r *refusal) Error() string { return r.message }

// mayPass reports whether the trouble is of the moment, so that a page can keep the rows that it has.
func (r *refusal) mayPass() bool {
	return r.status >= 500 || r.status == http.StatusRequestTimeout || r.status == http.StatusTooManyRequests
}

func (r *refusal) json() []byte {
	return fmt.Appendf(result.AppendString([]byte(`{"error":`), r.message), `,"status":%d}`, r.status)
}

// conceal returns what a client may know of the failure to open a view, and logs the rest.
func (h *Handler) conceal(ctx context.Context, name string, err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	if ctx.Err() != nil || errors.Is(err, ivm.ErrClosed) {
		return errStopping
	}
	h.logFailure(ctx, name, err)
	return errFailed
}

func (h *Handler) logFailure(ctx context.Context, name string, err error) {
	h.engine.Logger().ErrorContext(ctx, "freshet: a view cannot be served", "view", name, "error", err)
}
