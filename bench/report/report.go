// Package report writes the benchmarks' figures as Markdown and as a chart.
package report

import (
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	sqlite "modernc.org/sqlite/lib"
)

// Heading writes the command, the hardware, and the versions of Go, SQLite and any others.
func Heading(w io.Writer, args []string, versions ...string) {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil {
		processor = string(model[1])
	}
	versions = append([]string{"Go " + strings.TrimPrefix(runtime.Version(), "go"), "SQLite " + sqlite.SQLITE_VERSION}, versions...)
	fmt.Fprintf(w, "`%s` on %s, %d cores, %s/%s, with %s.\n", strings.Join(append([]string{"go run ./bench"}, args...), " "),
		processor, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, strings.Join(versions, ", "))
}

// Table begins a table. Its rows follow one at a time, so that a long run shows how far it is.
func Table(w io.Writer, columns ...string) {
	fmt.Fprintln(w)
	Row(w, columns...)
	fmt.Fprintln(w, strings.Repeat("|---", len(columns))+"|")
}

var cellText = strings.NewReplacer("|", `\|`, "\n", " ")

// Row writes a row of a table.
func Row(w io.Writer, cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(w, "| %s ", cellText.Replace(cell))
	}
	fmt.Fprintln(w, "|")
}

// Number spells x with two or three digits that count, or all of its whole digits.
func Number(x float64) string {
	switch size := math.Abs(x); {
	case size >= 99.95 || size == 0:
		return humanize.Commaf(math.Round(x))
	case size >= 9.995:
		return fmt.Sprintf("%.1f", x)
	default:
		return fmt.Sprintf("%.2f", x)
	}
}

// Count spells a whole number.
func Count(n int) string { return humanize.Comma(int64(n)) }

// Time spells a duration, or a dash for none.
func Time(d time.Duration) string {
	switch {
	case d == 0:
		return "–"
	case d < time.Millisecond:
		return Number(d.Seconds()*1e6) + " µs"
	case d < time.Second:
		return Number(d.Seconds()*1e3) + " ms"
	default:
		return Number(d.Seconds()) + " s"
	}
}

// Bytes spells a size in decimal units.
func Bytes(n int64) string {
	if n < 0 {
		return "-" + Bytes(-n)
	}
	return humanize.Bytes(uint64(n))
}

// Times spells how many times b goes into a.
func Times(a, b time.Duration) string { return Number(float64(a)/float64(b)) + "x" }
