package engine

import (
	"github.com/freshet-db/freshet/internal/raw"
	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/pipeline/plan"
)

// Vet returns the error that Watch would give for a query and its arguments before running it. It needs
// no engine and only reads, so it can serve as Config.Accept.
func Vet(conn *raw.Conn, query string, given []any) error {
	args, err := convert(given)
	if err != nil {
		return err
	}
	catalog, err := plan.NewCatalog(conn, nil)
	if err != nil {
		return err
	}
	catalog.Table = func(name string) (*schema.Table, error) { return schema.Load(conn, name) }
	statement, err := plan.Parse(conn, catalog, query)
	if err != nil {
		return err
	}
	if _, err := statement.Reads(catalog); err != nil {
		return err
	}
	_, err = args.arrange(statement.Params)
	return err
}
