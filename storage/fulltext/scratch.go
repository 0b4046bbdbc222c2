package fulltext

import (
	"errors"
	"fmt"
	"strings"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
)

// scratch is an index in memory that consists of one leaf of the real one. New documents are tested on it, since the
// real index is cold after each commit, and answers a prefix by reading all its documents, whichever are asked for.
type scratch struct {
	conn *sqlite.Conn
	leaf string
}

func openScratch(t *schema.Table) (*scratch, error) {
	conn, err := sqlite.Open(":memory:")
	if err != nil {
		return nil, err
	}
	// The structure has no cookie, and one level with segment 1, of leaf 1.
	err = conn.Script(fmt.Sprintf(`CREATE VIRTUAL TABLE %s USING fts5(%s, content = '', columnsize = 0);
		REPLACE INTO %s VALUES (%d, x'000000000101000001010101')`,
		sqlite.Quote(t.Name), strings.Join(t.Text.Indexing, ", "), sqlite.Quote(t.Text.Index), structureID))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &scratch{conn: conn}, nil
}

func (s *scratch) load(t *schema.FullText, leaf string) error {
	if leaf == s.leaf {
		return nil
	}
	s.leaf = leaf
	return s.conn.Exec("REPLACE INTO "+sqlite.Quote(t.Index)+" VALUES (?, ?)", value.Int(1<<segmentShift+1), value.Blob(leaf))
}
