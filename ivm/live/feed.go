package live

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/web"
)

// feed is one view of a stream, and what the client knows of it.
type feed struct {
	target
	number    int
	label     string // what comes before its news among others'
	query     *served
	statement statement
	view      *engine.View
	refused   *refusal // why it has no view
	spare     bool     // it is past a limit, and is forgotten once the client knows
	dialect   *dialect // nil unless it is sent as HTML

	sent    picture
	page    []byte           // its last event in HTML
	blank   picture          // of no rows; it is set once there has been such an event
	current bool             // it has had news of its statement
	failed  bool             // its last news was an error
	unfit   *engine.Snapshot // the last that could not be encoded
}

// authorize returns the statement that the application makes of a target, or why it makes none. Each call
// parses the parameters anew, since Args may change them.
func (h *Handler) authorize(ctx context.Context, r *http.Request, t target) (statement, error) {
	query, found := h.queries[t.name]
	if !found {
		return statement{}, h.notFound(t.name)
	}
	params, err := url.ParseQuery(t.params)
	if err != nil {
		return statement{}, badRequest(err)
	}
	types, err := url.ParseQuery(t.types)
	if err != nil {
		return statement{}, badRequest(err)
	}
	s, err := query.resolve(h.engine, r.WithContext(web.WithParamTypes(ctx, types)), params)
	if err == nil {
		s.key, err = argsKey(s.args)
	}
	return s, err
}

func (h *Handler) notFound(name string) error {
	if h.options.NotFound != nil {
		if err := h.options.NotFound(name); err != nil {
			return err
		}
	}
	return &refusal{http.StatusNotFound, fmt.Sprintf("no query is named %.100q", name)}
}

// badSearch matches what FTS5 says of a query that it cannot parse.
var badSearch = regexp.MustCompile(`fts5: syntax error|unterminated string`)

// open gives a feed the view of a statement in place of any that it has, or returns why it cannot.
func (h *Handler) open(ctx context.Context, f *feed, s statement) *refusal {
	view, err := h.engine.Watch(ctx, s.sql, s.args)
	switch {
	case err == nil:
		f.close()
		f.view, f.statement, f.current, f.unfit = view, s, false, nil
		return nil
	case sqlite.Code(err) == sqlite3.SQLITE_MISMATCH: // of a SELECT, only when its LIMIT or OFFSET is no integer
		return errCount
	case badSearch.MatchString(err.Error()):
		return errSearch
	}
	return h.conceal(ctx, f.name, err)
}

func (f *feed) close() {
	if f.view != nil {
		f.view.Close()
		f.view = nil
	}
}

// refuse frees a feed's view, and makes the reason its next news.
func (f *feed) refuse(reason *refusal) {
	f.close()
	f.refused, f.failed = reason, false
}

// resume takes the client to have the view's present rows, if it has given their digest.
func (f *feed) resume(ctx context.Context) {
	if f.digest == "" || f.view == nil {
		return
	}
	snapshot, err := f.view.Latest(ctx)
	if now := (picture{snapshot, f.statement.decoder}); err == nil && now.hasDigest(f.digest) {
		f.sent = now
	}
}

// inherit takes the client to have another feed's rows.
func (f *feed) inherit(base *feed) {
	f.sent = base.sent
	if f.statement.equal(base.statement) {
		f.statement.decoder = base.statement.decoder // so that only the rows that differ are made again
	}
}

// news is what a client is told of one view. The body is shared with other clients, and is empty if there is no news.
type news struct {
	before string
	body   []byte
	after  string
}

// advance returns the news that brings the client to a snapshot, which is nil if there is none. An error is
// for the log: the news is then that the view has failed.
func (f *feed) advance(snapshot *engine.Snapshot) (news, error) {
	if snapshot == nil || snapshot.Err != nil || snapshot == f.unfit {
		return f.fail(), nil
	}
	if snapshot == f.sent.Snapshot && f.current {
		return news{}, nil
	}
	to, encode := picture{snapshot, f.statement.decoder}, f.jsonNews
	if f.dialect != nil {
		encode = f.pageNews
	}
	n, err := encode(to)
	if err != nil {
		f.unfit = snapshot
		return f.fail(), err
	}
	f.sent, f.current, f.failed, f.unfit = to, true, false, nil
	return n, nil
}

func (f *feed) fail() news {
	told := f.failed
	f.sent, f.failed = picture{}, true
	reason := cmp.Or(f.refused, errFailed)
	switch {
	case told:
		return news{}
	case f.dialect != nil:
		return news{before: f.blankPage(reason), body: f.dialect.failure(reason.message)}
	}
	return news{body: reason.json()}
}

func (f *feed) jsonNews(to picture) (news, error) {
	if f.sent.Snapshot == nil {
		return f.wholeNews(to)
	}
	patch, err := to.patch(f.sent)
	switch {
	case err != nil || f.current:
		return news{`{"patch":`, patch, "}"}, err
	case len(patch) == 0: // the client waits for an answer
		return news{body: []byte(`{"patch":[]}`)}, nil
	}
	// The rows that the client has may have little to do with these.
	whole, err := f.wholeNews(to)
	if len(whole.body) < len(patch) {
		return whole, err
	}
	return news{`{"patch":`, patch, "}"}, err
}

func (f *feed) wholeNews(to picture) (news, error) {
	rows, err := to.json()
	return news{`{"rows":`, rows, "}"}, err
}
