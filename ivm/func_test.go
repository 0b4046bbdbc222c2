package ivm_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/ivm/internal/chat"
	"github.com/freshet-db/freshet/ivm/internal/chat/variant"
)

const authors = `INSERT INTO author VALUES (1, 'ann', x''), (2, 'bob', x'01'), (3, 'cy', NULL);`

func watchFunc[P, T any](db *fixture, fn func(context.Context, P) ([]T, error), arg P) *ivm.View[T] {
	db.t.Helper()
	view, err := ivm.WatchFunc(soon(db.t), db.DB, fn, arg)
	require.NoError(db.t, err)
	return view
}

// mirrored is a list that is kept by a loop's changes alone.
type mirrored[T any] struct {
	view *ivm.View[T]
	loop loop[ivm.Update[T]]
	last ivm.Update[T]
	list []T
}

func mirror[T any](t *testing.T, view *ivm.View[T]) *mirrored[T] {
	m := &mirrored[T]{view: view, loop: loopOver(t, view.Updates(soon(t)))}
	m.step(t)
	return m
}

func (m *mirrored[T]) step(t *testing.T) {
	m.last = m.loop.next()
	for _, c := range m.last.Changes() {
		if c.From >= 0 {
			require.Equal(t, m.list[c.From], c.Old)
			m.list = slices.Delete(m.list, c.From, c.From+1)
		}
		if c.To >= 0 {
			m.list = slices.Insert(m.list, c.To, c.New)
		}
	}
}

// shows waits for the loop to reach the latest write, and checks every way of reading the view.
func (m *mirrored[T]) shows(t *testing.T, want []T) {
	t.Helper()
	version, err := m.view.Sync(soon(t))
	require.NoError(t, err)
	for m.last.Version() < version {
		m.step(t)
	}
	for _, got := range [][]T{m.list, m.last.Rows(), rowsOf(t, m.view)} {
		require.Equal(t, append([]T{}, want...), append([]T{}, got...))
	}
}

func TestAWatchedMethodGivesWhatItReturns(t *testing.T) {
	for _, prepared := range []bool{false, true} {
		t.Run(fmt.Sprint("prepared=", prepared), func(t *testing.T) {
			db, ctx, random := onFile(t, chat.Schema+authors), soon(t), rand.New(rand.NewPCG(1, 2))
			q := chat.New(db.SQL())
			if prepared {
				var err error
				q, err = chat.Prepare(ctx, db.SQL())
				require.NoError(t, err)
			}
			latest, by := chat.ListMessagesParams{Room: "#go", Limit: 5}, chat.MessagesByParams{Room: "#go"}
			list, chosen := mirror(t, watchFunc(db, q.ListMessages, latest)), mirror(t, watchFunc(db, q.MessagesBy, by))
			for i := range 150 {
				switch random.IntN(7) {
				case 0:
					db.exec(`UPDATE message SET pinned = NOT pinned, edited_at = '2026-03-01T10:00:00+02:00' WHERE id % 3 = ?`, i%3)
				case 1:
					db.exec(`DELETE FROM message WHERE id % 7 = ?`, i%7)
				case 2:
					db.exec(`UPDATE author SET name = ? WHERE id = ?`, fmt.Sprint("name ", i), 1+i%3)
				case 3:
					latest.Limit, by.Authors = random.Int64N(9), []int64{3, 1, 2}[:random.IntN(4)]
					require.NoError(t, list.view.SetArgs(ctx, latest))
					require.NoError(t, chosen.view.SetArgs(ctx, by))
					list.step(t)
					chosen.step(t)
				default:
					_, err := q.Post(ctx, chat.PostParams{Room: "#go", AuthorID: 1 + random.Int64N(3), Body: fmt.Sprint("hello ", i)})
					require.NoError(t, err)
				}
				want, err := q.ListMessages(ctx, latest)
				require.NoError(t, err)
				list.shows(t, want)
				wantChosen, err := q.MessagesBy(ctx, by)
				require.NoError(t, err)
				chosen.shows(t, wantChosen)
			}
		})
	}
}

func TestAnotherSliceGivesOnlyTheDifference(t *testing.T) {
	db := onFile(t, chat.Schema+authors+`INSERT INTO message (room, author_id, body) VALUES ('go', 1, 'a'), ('go', 2, 'b'), ('go', 1, 'c')`)
	view := watchFunc(db, chat.New(db.SQL()).MessagesBy, chat.MessagesByParams{Room: "go", Authors: []int64{1}})
	updates := follow(t, view)
	require.NoError(t, view.SetArgs(soon(t), chat.MessagesByParams{Room: "go", Authors: []int64{1, 2}}))
	changes := updates.next().Changes()
	require.Len(t, changes, 1)
	assert.Equal(t, chat.MessagesByRow{ID: 2, Body: "b"}, changes[0].New)

	for _, wrong := range [][]any{{}, {"go"}, {nil}, {1, 2}} {
		require.ErrorIs(t, view.SetArgs(soon(t), wrong...), ivm.ErrArguments)
	}
	assert.Len(t, rowsOf(t, view), 3)
}

func TestEveryShapeOfMethodIsWatched(t *testing.T) {
	onBothStores(t, chat.Schema, func(t *testing.T, db *fixture) {
		q := chat.New(db.SQL())
		all := mirror(t, watchFunc(db, ivm.NoArg(q.ListAuthors), nil))
		one := mirror(t, watchFunc(db, ivm.One(q.GetAuthor), 1))
		count := mirror(t, watchFunc(db, ivm.One(ivm.NoArg(q.CountMessages)), nil))
		bare := mirror(t, watchFunc(db, func(ctx context.Context, room string) ([]*variant.MessagesByRow, error) {
			return variant.New().MessagesBy(ctx, db.SQL(), room, []int64{1, 2})
		}, "go"))
		one.shows(t, nil)
		count.shows(t, []int64{0})

		ann, bob := chat.Author{ID: 1, Name: "ann"}, chat.Author{ID: 2, Name: "bob"}
		db.apply(ivm.InsertRow("author", bob), ivm.InsertRow("author", ann),
			ivm.InsertRow("message", ivm.Row{"id": 7, "room": "go", "author_id": 1, "body": "hi", "sent_at": "2026-01-01"}))
		all.shows(t, []chat.Author{ann, bob})
		one.shows(t, []chat.Author{ann})
		count.shows(t, []int64{1})
		bare.shows(t, []*variant.MessagesByRow{{ID: 7, Body: "hi"}})

		require.NoError(t, one.view.SetArgs(soon(t), 2))
		assert.Equal(t, []chat.Author{bob}, one.loop.next().Rows())
	})
}

type listAuthors = func(context.Context, any) ([]chat.Author, error)

func TestAFunctionThatDoesMoreThanSelectIsRefused(t *testing.T) {
	db, other := onFile(t, chat.Schema+authors+`INSERT INTO message (room, author_id, body) VALUES ('go', 1, 'a')`), onFile(t, chat.Schema)
	own, err := sql.Open("sqlite", db.path)
	require.NoError(t, err)
	defer own.Close()
	q, calls := chat.New(db.SQL()), int64(0)
	for message, fn := range map[string]listAuthors{
		"must query db.SQL()":  ivm.NoArg(chat.New(own).ListAuthors),
		"another database":     ivm.NoArg(chat.New(other.SQL()).ListAuthors),
		"the context that it":  func(context.Context, any) ([]chat.Author, error) { return q.ListAuthors(t.Context()) },
		"no statement reached": func(context.Context, any) ([]chat.Author, error) { return nil, nil },
		"may only run a SELECT": func(ctx context.Context, _ any) ([]chat.Author, error) {
			_, _ = q.Clear(ctx, "go")
			return q.ListAuthors(ctx)
		},
		`executes "Apply"`: func(ctx context.Context, _ any) ([]chat.Author, error) {
			_, _ = db.Apply(ctx, ivm.DeleteRow("message", ivm.Row{"id": 1}))
			return q.ListAuthors(ctx)
		},
		`executes "DROP`: func(ctx context.Context, _ any) ([]chat.Author, error) {
			_ = db.Define(ctx, `DROP TABLE message`)
			return q.ListAuthors(ctx)
		},
		"differ from call to call": func(ctx context.Context, _ any) ([]chat.Author, error) {
			calls++
			author, err := q.GetAuthor(ctx, 1+calls/2)
			return []chat.Author{author}, err
		},
		"second statement": func(ctx context.Context, _ any) ([]chat.Author, error) {
			rows, err := q.ListAuthors(ctx)
			for _, row := range rows {
				_, _ = q.GetAuthor(ctx, row.ID)
			}
			return rows, err
		},
	} {
		_, err := ivm.WatchFunc(soon(t), db.DB, fn, nil)
		require.ErrorIs(t, err, ivm.ErrUnwatchable, message)
		require.ErrorContains(t, err, message)
	}
	_, err = ivm.WatchFunc(soon(t), db.DB, ivm.One(q.Post), chat.PostParams{Room: "go", AuthorID: 1})
	require.ErrorIs(t, err, ivm.ErrNotSelect)
	_, err = ivm.WatchFunc(soon(t), db.DB, func(context.Context, int) ([]int, error) { panic("boom") }, 0)
	require.ErrorContains(t, err, "boom")
	assert.Equal(t, [][]any{{int64(1)}}, ask(t, db.SQL(), `SELECT count(*) FROM message`))
	assert.Empty(t, db.Stats().Views)
}

// Rows come one at a time, so that no batch of changes shows the fault by itself.
func TestAFunctionThatRearrangesRowsNeverGivesAWrongResult(t *testing.T) {
	type rows = []chat.Author
	for name, rearrange := range map[string]func(rows) rows{
		"sorts": func(r rows) rows {
			return slices.SortedStableFunc(slices.Values(r), func(a, b chat.Author) int { return cmp.Compare(b.ID/5, a.ID/5) })
		},
		"reverses": func(r rows) rows { slices.Reverse(r); return r },
		"filters":  func(r rows) rows { return slices.DeleteFunc(r, func(a chat.Author) bool { return a.ID == 9 }) },
		"merges": func(r rows) rows {
			return slices.CompactFunc(r, func(a, b chat.Author) bool { return a.Name == b.Name })
		},
		"cuts": func(r rows) rows { return r[:min(len(r), 20)] },
		"numbers": func(r rows) rows {
			for i := range r {
				r[i].ID = int64(i)
			}
			return r
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := onFile(t, chat.Schema)
			fn := func(ctx context.Context, _ any) (rows, error) {
				found, err := chat.New(db.SQL()).ListAuthors(ctx)
				return rearrange(found), err
			}
			updates := follow(t, watchFunc(db, fn, nil))
			for id := 1; ; id++ {
				require.Less(t, id, 30)
				db.exec(`INSERT INTO author (id, name) VALUES (?, ?)`, id, fmt.Sprintf("%02d", min(id, 25)))
				update, err, _ := updates.pull()
				if err != nil {
					require.ErrorIs(t, err, ivm.ErrUnwatchable)
					break
				}
				want, err := fn(soon(t), nil)
				require.NoError(t, err)
				require.Equal(t, want, update.Rows())
			}
			_, err := ivm.WatchFunc(soon(t), db.DB, fn, nil)
			require.ErrorIs(t, err, ivm.ErrUnwatchable)
		})
	}
}

func TestAFunctionsErrorIsTheViewsUntilItPasses(t *testing.T) {
	db, none := onFile(t, chat.Schema+authors), errors.New("nobody")
	updates := follow(t, watchFunc(db, func(ctx context.Context, _ any) ([]chat.Author, error) {
		rows, err := chat.New(db.SQL()).ListAuthors(ctx)
		if len(rows) == 0 {
			return nil, none
		}
		return rows, err
	}, nil))
	db.exec(`DELETE FROM author`)
	require.ErrorIs(t, updates.failure(), none)
	db.exec(authors + `DELETE FROM author WHERE id = 3`)
	assert.NotEmpty(t, updates.next().Rows())
}

func TestAChangeDecodesFewRows(t *testing.T) {
	db := onFile(t, chat.Schema+`WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 2000) INSERT INTO author (name) SELECT i FROM n`)
	decoded := 0
	view := watchFunc(db, func(ctx context.Context, _ any) ([]chat.Author, error) {
		rows, err := chat.New(db.SQL()).ListAuthors(ctx)
		decoded += len(rows)
		return rows, err
	}, nil)
	require.NoError(t, engine.Of(db.DB).AwaitBuilds(soon(t)))
	updates := follow(t, view)
	decoded = 0
	var last ivm.Update[chat.Author]
	for range 100 {
		db.exec(`INSERT INTO author (name) VALUES ('new')`)
		last = updates.next()
	}
	assert.Equal(t, 100*5, decoded) // the row, one beside it, and three to check the order
	require.NoError(t, db.Close())
	updates.ends()
	assert.Len(t, last.Rows(), 2100)
}

func TestRowsAreAlwaysMadeWithTheirOwnArgument(t *testing.T) {
	type labelled struct{ arg, id int64 }
	db := onFile(t, chat.Schema+authors)
	view := watchFunc(db, ivm.One(func(ctx context.Context, id int64) (labelled, error) {
		author, err := chat.New(db.SQL()).GetAuthor(ctx, id%10)
		return labelled{id, author.ID}, err
	}), 1)
	updates := follow(t, view)
	require.NoError(t, view.SetArgs(soon(t), 11))
	changes := updates.next().Changes()
	require.Len(t, changes, 1)
	assert.Equal(t, [2]labelled{{1, 1}, {11, 1}}, [2]labelled{changes[0].Old, changes[0].New})

	var setter sync.WaitGroup
	defer setter.Wait()
	setter.Go(func() {
		for i := range 300 {
			assert.NoError(t, view.SetArgs(soon(t), 1+i%3))
		}
		assert.NoError(t, view.SetArgs(soon(t), 21))
	})
	for row := (labelled{}); row.arg != 21; {
		row = updates.next().Rows()[0]
		read := rowsOf(t, view)[0]
		require.Equal(t, row.arg%10, row.id)
		require.Equal(t, read.arg%10, read.id)
	}
}
