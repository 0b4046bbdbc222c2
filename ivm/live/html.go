package live

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/result"
)

// HTML sends what render writes of the rows, whole, at first and after each change. Such a view has a stream
// of its own, for htmx, Datastar or an EventSource. Rows are made as by [ivm.Watch].
//
// One call of render serves all the clients that have the same rows, so it must depend on nothing else. It
// must escape them too, as html/template and templ do.
func HTML[T any](render func(w io.Writer, rows []T) error) Format {
	format := JSON[T]()
	format.render = func(w io.Writer, rows any) error { return render(w, rows.([]T)) }
	return format
}

// dialect is how a library in the page wants its events.
type dialect struct {
	name    string
	lead    string                      // of an event with HTML
	prefix  string                      // of each of its lines
	failure func(message string) []byte // an event that says why there is none
	cleared string                      // an event that takes that back, if one is needed
}

var (
	htmx = &dialect{name: "htmx", prefix: "data: ", failure: func(message string) []byte {
		return appendLines([]byte("event: live-error\n"), "data: ", html.EscapeString(message))
	}}
	datastar = &dialect{
		name: "datastar", lead: "event: datastar-patch-elements\n", prefix: "data: elements ",
		failure: datastarFailure, cleared: string(datastarFailure("")),
	}
)

func dialectOf(r *http.Request) *dialect {
	if r.Header.Get("Datastar-Request") != "" {
		return datastar
	}
	return htmx
}

func datastarFailure(message string) []byte {
	return fmt.Appendf(nil, "event: datastar-patch-signals\ndata: signals {\"_liveError\":%s}\n\n", result.AppendString(nil, message))
}

var toLineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// appendLines appends the rest of an event, with each line of a text in a field of its own.
func appendLines(event []byte, prefix, text string) []byte {
	if strings.Contains(text, "\r") {
		text = toLineFeeds.Replace(text)
	}
	lines := strings.Count(text, "\n") + 1
	event = slices.Grow(event, len(text)+lines*len(prefix)+len("\n\n"))
	for line := range strings.SplitSeq(text, "\n") {
		event = append(append(append(event, prefix...), line...), '\n')
	}
	return append(event, '\n')
}

// page returns the event with a picture's HTML.
func (q *served) page(d *dialect, of picture) ([]byte, error) {
	return of.encode(d.name, nil, func() ([]byte, error) {
		rows, err := of.decoder.decode(of.Columns, of.allRows(), &of.Rows)
		if err != nil {
			return nil, err
		}
		var text bytes.Buffer
		if err := q.render(&text, rows); err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(text.Bytes())) == 0 {
			text.WriteString("<template></template>") // htmx would keep the last rows on the page
		}
		return appendLines([]byte(d.lead), d.prefix, text.String()), nil
	})
}

// pageNews is the feed's news in HTML: a whole event, unless the client has that already.
func (f *feed) pageNews(to picture) (news, error) {
	event, err := f.query.page(f.dialect, to)
	if err != nil {
		return news{}, err
	}
	if f.blank.Snapshot == nil {
		f.blank = picture{&engine.Snapshot{Columns: to.Columns}, to.decoder}
	}
	last := f.page
	f.page = event
	switch {
	case f.sent.Snapshot == nil:
		return news{before: f.dialect.cleared, body: event}, nil
	case bytes.Equal(event, last):
		return news{}, nil
	}
	return news{body: event}, nil
}

// blankPage returns an event that takes the rows off a page whose user may no longer see them.
func (f *feed) blankPage(reason *refusal) string {
	if f.blank.Snapshot == nil || reason.mayPass() {
		return ""
	}
	event, _ := f.query.page(f.dialect, f.blank) // the refusal follows in any case
	return string(event)
}
