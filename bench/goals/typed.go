package goals

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/ivm"
)

// The tracker's rows as a program would declare them.
type (
	person struct {
		ID   int64
		Name string
		Team int64
	}
	issue struct {
		ID, ProjectID            int64
		AssigneeID               *int64
		Title                    string
		Open, Priority, Modified int64
	}
	comment struct {
		ID, IssueID, AuthorID int64
		Body                  string
		Created               int64
	}
	rowKey struct{ ID int64 }

	// card is a row of the board.
	card struct {
		issue
		Assignee *person
		Replies  int64
		Comments []struct {
			comment
			Author *person
		}
	}
)

// write is a change as a program holds it before it calls the API.
type write struct {
	mutation func(table string, row any) ivm.Mutation
	table    string
	row      any
}

// typed turns the tracker's transactions into structs.
func typed(steps []stream.Step) [][]write {
	transactions := make([][]write, len(steps))
	for i, step := range steps {
		for _, c := range step.Changes {
			w := write{ivm.InsertRow, c.Target.Table, structOf(c)}
			switch c.Op {
			case mutation.Update:
				w.mutation = ivm.UpdateRow
			case mutation.Delete:
				w.mutation = ivm.DeleteRow
			}
			transactions[i] = append(transactions[i], w)
		}
	}
	return transactions
}

func structOf(c mutation.Change) any {
	switch v := c.Values; {
	case c.Op == mutation.Delete:
		return rowKey{v[0].Int()}
	case c.Target.Table == "person":
		return person{v[0].Int(), v[1].Text(), v[2].Int()}
	case c.Target.Table == "comment":
		return comment{v[0].Int(), v[1].Int(), v[2].Int(), v[3].Text(), v[4].Int()}
	default:
		row := issue{v[0].Int(), v[1].Int(), nil, v[3].Text(), v[4].Int(), v[5].Int(), v[6].Int()}
		if !v[2].IsNull() {
			row.AssigneeID = new(v[2].Int())
		}
		return row
	}
}

func apply(ctx context.Context, db *ivm.DB, writes []write) error {
	mutations := make([]ivm.Mutation, 0, 4)
	for _, w := range writes {
		mutations = append(mutations, w.mutation(w.table, w.row))
	}
	_, err := db.Apply(ctx, mutations...)
	return err
}

// item is a row of the goals that need only one plain table.
type item struct{ ID, Shelf, Stock int64 }

const itemTable = "CREATE TABLE item (id INTEGER PRIMARY KEY, shelf INTEGER NOT NULL, stock INTEGER NOT NULL);"

// openItems returns a memory store that holds some items.
func openItems(ctx context.Context, rows int) (*ivm.DB, error) {
	db, err := ivm.OpenMemory(ctx, itemTable)
	if err != nil {
		return nil, err
	}
	items := make([]item, rows)
	for i := range items {
		items[i].ID = int64(i)
	}
	if _, err := db.Apply(ctx, ivm.ReplaceTable("item", items)); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// restock returns transactions that each change one of the items at random.
func restock(seed uint64, rows, transactions int) [][]write {
	r := rand.New(rand.NewPCG(seed, 0))
	writes := make([][]write, transactions)
	for i := range writes {
		writes[i] = []write{{ivm.UpdateRow, "item", item{ID: r.Int64N(int64(rows)), Stock: int64(i + 1)}}}
	}
	return writes
}
