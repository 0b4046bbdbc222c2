package physical_test

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/expr"
	"github.com/freshet-db/freshet/internal/testkit"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/pipeline/physical"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the expected output of the scripts in testdata")

// TestScripts runs the files in testdata, on a file and in memory. Each command takes SQL.
//
//	define         runs CREATE statements
//	fill TABLE N   inserts a select list for each i from 1 to N
//	views N        has that many views of each query be open already
//	plan ARG...    draws the plan for some integers, with each node's estimate; ~ marks a guess
func TestScripts(t *testing.T) {
	testkit.RunScripts(t, *rewrite, func(t *testing.T) testkit.Command {
		both := planners(t)
		return func(words []string, sql string) string {
			file, memory := both[0].run(words, sql), both[1].run(words, sql)
			if words[0] != "plan" {
				return ""
			}
			return "file:\n" + file + "memory:\n" + memory
		}
	})
}

func (p *planner) run(words []string, sql string) string {
	switch words[0] {
	case "define":
		p.define(sql)
		return ""
	case "views":
		views, err := strconv.Atoi(words[1])
		require.NoError(p.t, err)
		p.views = views
		return ""
	case "fill":
		p.fill(words[1], "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT "+words[2]+") SELECT "+sql+" FROM n")
		return ""
	}
	require.Equal(p.t, "plan", words[0])
	var args value.Row
	for _, word := range words[1:] {
		n, err := strconv.ParseInt(word, 10, 64)
		require.NoError(p.t, err)
		args = append(args, value.Int(n))
	}
	chosen := p.choose(sql, args...)
	text := draw(chosen.Root, "  ")
	for _, advice := range chosen.Advice {
		text += "  advice: " + advice + "\n"
	}
	if chosen.Sensitive {
		text += "  other arguments may get another plan\n"
	}
	return text
}

func draw(n physical.Node, indent string) string {
	text := indent + strings.TrimSpace(n.Name()+" "+n.Detail()) + "  [" + estimate(n.Output().Estimate) + "]\n"
	if index, ok := n.(*physical.Index); ok && len(index.Selection.Bucket) > 1 {
		text += indent + "| bucket " + expr.List(index.Selection.Bucket, ", ") + "\n"
	}
	for _, input := range n.Inputs() {
		text += draw(input, indent+"  ")
	}
	return text
}

func estimate(e physical.Estimate) string {
	text := fmt.Sprintf("rows %.0f, read %.0f, held %.0f", e.Rows, e.Read, e.Held)
	if e.Guessed {
		return "~" + text
	}
	return text
}
