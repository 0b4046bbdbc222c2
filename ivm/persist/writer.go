package persist

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-db/freshet/internal/durable"
	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/result"
	"github.com/freshet-db/freshet/internal/seq"
	"github.com/freshet-db/freshet/internal/value"
)

// writer stores the versions of one view. It is of no use after an error.
type writer struct {
	view  View
	pool  *sql.DB
	lease *durable.Lease
	clock *durable.Clock

	last engine.Reading // what the records hold; zero at first
	keys keys
	step int
}

// edit is a change to the list of records. Its indexes are as in result.Change.
type edit struct {
	kind     result.Kind
	from, to int
	identity string
}

// store commits a version of the view. If nothing differs it writes nothing, so a view that is rerun
// after every commit is not woken by its own for ever.
func (w *writer) store(ctx context.Context, r engine.Reading) error {
	for _, table := range r.Tables {
		if durable.Reserved(table) && value.Lower(table) != "_freshet_record" {
			return fmt.Errorf("%w, since its own writes would change its result: it reads %s", ErrFeedback, table)
		}
	}
	var (
		edits     []edit
		events    []string
		redefined bool
	)
	if changes, ok := w.changes(r); ok {
		edits, events = w.follow(r, changes)
	} else {
		before, err := describe(ctx, w.pool, w.view.Name)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		stored, err := storedRows(ctx, w.pool, w.view.Name)
		if err != nil {
			return err
		}
		sameQuery := before.Query == w.view.Query
		redefined = !sameQuery || string(before.Args) != w.args() || !slices.Equal(before.Columns, r.Columns.JSON)
		edits, events = w.reconcile(r, stored, sameQuery)
	}
	w.last = r
	if len(edits) == 0 && !redefined {
		return nil
	}
	return w.commit(ctx, r, w.apply(edits), events)
}

// changes returns the engine's changes since the last version, unless the two must be compared whole:
// the rows' identities may have changed, as they have if more rows have come and gone than there were.
func (w *writer) changes(r engine.Reading) ([]result.Change, bool) {
	if w.last.Snapshot == nil || !r.SameKeying(w.last.Snapshot) || !r.SameColumns(w.last.Snapshot) {
		return nil, false
	}
	changes := r.Changes(w.last.Snapshot)
	return changes, len(changes) <= w.last.Rows.Len()
}

// storedIdentity shortens an identity. It is only a hint for the next start, and a rerun has none to give.
func storedIdentity(r engine.Reading, identity string) string {
	if r.Rerun {
		return ""
	}
	sum := sha256.Sum256([]byte(identity))
	return hex.EncodeToString(sum[:8])
}

// follow costs what the changes do.
func (w *writer) follow(r engine.Reading, changes []result.Change) (edits []edit, events []string) {
	var olds, news []row
	add := func(rows *[]row, identity string, cells value.Row) {
		if cells == nil {
			return
		}
		added := row{id: "=" + identity, json: encodeRow(r.Columns.JSON, cells)} // an aggregate's only row has an empty identity
		// The engine only guesses the identities of a rerun, and a wrong guess would hide a row that has entered.
		if r.Rerun {
			added.id += firstColumn(added.json)
		}
		*rows = append(*rows, added)
	}
	for _, c := range changes {
		add(&olds, c.Key, c.Old)
		add(&news, c.Key, c.New)
		edits = append(edits, edit{c.Kind, c.From, c.To, storedIdentity(r, c.Key)})
	}
	return edits, net(olds, news, pair(olds, news))
}

// reconcile compares the whole result with the stored rows, and takes their keys as its own.
func (w *writer) reconcile(r engine.Reading, olds []row, sameQuery bool) (edits []edit, events []string) {
	w.keys = keys{}
	for i := range olds {
		w.keys.Set(olds[i].key, 0)
		if sameQuery { // another query's identities are those of other things
			olds[i].id = identityOf(olds[i].key)
		}
	}
	news := make([]row, 0, r.Rows.Len())
	identities := make([]string, 0, r.Rows.Len())
	for k, cells := range r.Rows.All() {
		identity := storedIdentity(r, key.Identity(k))
		news = append(news, row{id: identity, json: encodeRow(r.Columns.JSON, cells)})
		identities = append(identities, identity)
	}
	if sameQuery && (r.Rerun || slices.ContainsFunc(olds, func(old row) bool { return old.id == "" })) {
		identifyByFirstColumn(olds)
		identifyByFirstColumn(news)
	}
	partners := pair(olds, news)

	// With each pair given an identity of its own, diff finds the fewest moves.
	var from, to seq.Tree[value.Row]
	put := func(list *seq.Tree[value.Row], place, pair int, identity, json string) {
		k := key.Term{Identity: true}.Append(key.Term{}.Append(nil, value.Int(int64(place))), value.Int(int64(pair)))
		list.Set(string(k), value.Row{value.Text(identity), value.Text(json)})
	}
	for i, old := range olds {
		put(&from, i, i, identityOf(old.key), old.json)
	}
	for j, partner := range partners {
		if partner == unpaired {
			partner = len(olds) + j
		}
		put(&to, j, partner, identities[j], news[j].json)
	}
	for _, c := range result.Changes(&from, &to) {
		e := edit{kind: c.Kind, from: c.From, to: c.To}
		if c.New != nil {
			e.identity = c.New[0].Text()
		}
		edits = append(edits, e)
	}
	return edits, net(olds, news, partners)
}

// apply makes the edits to the keys, and returns the records that must be deleted or written.
func (w *writer) apply(edits []edit) []seq.Edit[int] {
	before := w.keys.Freeze()
	w.step++
	for _, e := range edits {
		if e.kind == result.Changed {
			w.keys.rewrite(e.to, e.identity, w.step)
			continue
		}
		if e.from >= 0 {
			w.keys.remove(e.from)
		}
		if e.to >= 0 {
			w.keys.insert(e.to, e.identity, w.step)
		}
	}
	return seq.Diff(&before, &w.keys.Tree, func(a, b int) bool { return a == b })
}

func (w *writer) commit(ctx context.Context, r engine.Reading, records []seq.Edit[int], events []string) error {
	columns, err := json.Marshal(r.Columns.JSON)
	if err != nil {
		return err
	}
	return w.lease.Update(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := raiseFormat(ctx, tx, events); err != nil {
			return err
		}
		now := w.clock.Now()
		head, err := durable.AppendEvents(ctx, tx, w.view.Name, durable.FromView, now, events)
		for i := 0; i < len(records) && err == nil; i++ {
			if record := records[i]; record.NewPos < 0 {
				_, err = tx.ExecContext(ctx, `DELETE FROM main._freshet_view_record WHERE owner = ? AND collection = ? AND key = ?`,
					durable.ViewOwner, w.view.Name, record.Key)
			} else {
				_, cells := r.Rows.At(record.NewPos)
				_, err = tx.ExecContext(ctx, `REPLACE INTO main._freshet_view_record VALUES (?, ?, ?, ?)`,
					durable.ViewOwner, w.view.Name, record.Key, encodeRow(r.Columns.JSON, cells))
			}
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `REPLACE INTO main._freshet_view VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
				w.view.Name, w.view.Query, w.args(), string(columns), r.Rows.Len(), r.Position, head, now.UnixMilli())
		}
		return err
	})
}

// raiseFormat shuts out the releases that would misread these events, or the rows that they bring.
// Until there is such a row, those releases can share the file.
func raiseFormat(ctx context.Context, tx *sql.Tx, events []string) error {
	if !slices.ContainsFunc(events, hasExact) {
		return nil
	}
	if err := durable.Views.Raise(ctx, tx, exactFormat); err != nil {
		return err
	}
	return durable.Streams.Raise(ctx, tx, exactFormat)
}

// args returns the arguments as a JSON array, in which a named one is an object.
func (w *writer) args() string {
	texts := make([]string, len(w.view.Args))
	for i, arg := range w.view.Args {
		if named, ok := arg.(sql.NamedArg); ok {
			texts[i] = fmt.Sprintf("{%s:%s}", result.AppendString(nil, named.Name), encodeArg(named.Value))
		} else {
			texts[i] = encodeArg(arg)
		}
	}
	return "[" + strings.Join(texts, ",") + "]"
}

func encodeArg(arg any) string {
	v, _ := value.OfArgument(arg) // Watch has accepted it
	if v.Kind() == value.KindArray {
		items := make([]string, v.Elements().Len())
		for i, item := range v.Items() {
			items[i] = encodeArg(item)
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	if !survivesJSON(v) {
		return fmt.Sprintf(`{"$text":"%x"}`, v.Text())
	}
	return string(result.AppendValue(nil, v))
}
