package schema

import (
	"strings"

	"github.com/freshet-db/freshet/internal/sqlite"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/sqlc-dev/meyer/ast"
)

// FullText names the tables behind an FTS5 table.
type FullText struct {
	Index   string
	Sizes   string // has a row for each document; "" with columnsize=0
	Content string // has the columns, be it a shadow table or another; "" if nothing does
	// Rowid is the column of Content that has a document's rowid.
	Rowid string
	// Indexing is the arguments of its definition that say what the index holds: the columns, the tokenizer and so on.
	Indexing  []string
	Positions bool // the index says where in a document a term is, or at least in which columns
	External  bool // Content is the user's, and need not agree with the index
}

func (t *Table) loadShadows(conn *sqlite.Conn) error {
	rows, err := conn.Rows(`SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'shadow' ORDER BY name`)
	if err != nil {
		return err
	}
	bySuffix := map[string]string{}
	for _, r := range rows {
		suffix, own := strings.CutPrefix(value.Lower(r[0].Text()), value.Lower(t.Name)+"_")
		if own && !strings.Contains(suffix, "_") {
			t.Shadows, bySuffix[suffix] = append(t.Shadows, r[0].Text()), r[0].Text()
		}
	}
	create, err := parse[*ast.CreateVirtualTableStmt](t.SQL)
	if err != nil || !strings.EqualFold(create.Module.Name, "fts5") || bySuffix["data"] == "" {
		return err
	}
	t.Text = &FullText{Index: bySuffix["data"], Sizes: bySuffix["docsize"], Content: bySuffix["content"], Rowid: "rowid", Positions: true}
	for _, arg := range create.Args {
		t.Text.setOption(arg)
	}
	return nil
}

// setOption takes in an argument of the table's definition. FTS5 lets an option's name be cut short.
func (f *FullText) setOption(arg string) {
	name, setting, isOption := strings.Cut(arg, "=")
	name, setting = value.Lower(strings.TrimSpace(name)), unquote(strings.TrimSpace(setting))
	if !isOption || !strings.HasPrefix(name, "c") { // the options of content and of sizes all start so
		f.Indexing = append(f.Indexing, arg)
	}
	switch {
	case !isOption || name == "":
	case strings.HasPrefix("content", name):
		if setting != "" {
			f.Content, f.External = setting, true
		}
	case strings.HasPrefix("content_rowid", name):
		f.Rowid = setting
	case strings.HasPrefix("detail", name):
		f.Positions = !strings.HasPrefix("none", value.Lower(setting))
	}
}

func unquote(word string) string {
	if strings.IndexAny(word, "'\"`[") != 0 || len(word) < 2 {
		return word
	}
	end := word[len(word)-1:]
	return strings.ReplaceAll(word[1:len(word)-1], end+end, end)
}
