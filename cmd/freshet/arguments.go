package main

import (
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/spf13/cobra"
)

// argumentsHelp ends the help of each command that takes QUERY [ARG...].
const argumentsHelp = `QUERY is a SELECT, the name of a file that holds one, or - for standard input.

Each ARG fills a parameter. 42 is an integer, 1.5 a real, NULL is NULL and x'00ff'
a blob. Anything else is text, 007 included. SQL's quotes force text: "'42'".
A JSON array such as [1,"a"] is a list for IN (?), and text anywhere else.
:name=VALUE fills the parameter :name, @name or $name.`

var (
	realSyntax  = regexp.MustCompile(`^-?((0|[1-9]\d*)?\.\d+([eE][-+]?\d+)?|(0|[1-9]\d*)[eE][-+]?\d+)$`)
	textSyntax  = regexp.MustCompile(`^'((?:[^']|'')*)'$`)
	blobSyntax  = regexp.MustCompile(`^[xX]'((?:[[:xdigit:]]{2})*)'$`)
	namedSyntax = regexp.MustCompile(`(?s)^[:@$]([\pL_][\pL\pN_]*)=(.*)$`)
)

// parseValue returns the SQL value that a user means by some text: nil, an int64, a float64, a []byte or a string.
// A JSON array is left for the query to take as a list or as text.
func parseValue(text string) any {
	if i, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(i, 10) == text {
		return i
	}
	if f, _ := strconv.ParseFloat(text, 64); realSyntax.MatchString(text) && !math.IsInf(f, 0) {
		return f
	}
	if match := textSyntax.FindStringSubmatch(text); match != nil {
		return strings.ReplaceAll(match[1], "''", "'")
	}
	if match := blobSyntax.FindStringSubmatch(text); match != nil {
		blob, _ := hex.DecodeString(match[1])
		return blob
	}
	if text == "NULL" {
		return nil
	}
	if strings.HasPrefix(text, "[") && json.Valid([]byte(text)) {
		return value.JSON(text)
	}
	return text
}

// parseArgs returns the arguments of a query from the command line's ARGs.
func parseArgs(texts []string) []any {
	args := make([]any, len(texts))
	for i, text := range texts {
		if match := namedSyntax.FindStringSubmatch(text); match != nil {
			args[i] = sql.Named(match[1], parseValue(match[2]))
		} else {
			args[i] = parseValue(text)
		}
	}
	return args
}

// shieldMark is a byte that no argument of a process can hold.
const shieldMark = "\x00"

var onlyLooksLikeFlag = regexp.MustCompile(`^(-\.?\d|--[^=\s]*\s)`)

// shield marks negative numbers, and queries that begin with a comment, so that they are not read as flags.
// A flag's value is left alone.
func shield(root *cobra.Command, args []string) []string {
	cmd, _, _ := root.Find(args)            // an unknown command is reported later
	shielded := append([]string{}, args...) // given nil, cobra would read os.Args
	for i := 1; i < len(args); i++ {
		if !awaitsValue(cmd, shielded[i-1]) && onlyLooksLikeFlag.MatchString(args[i]) {
			shielded[i] = shieldMark + args[i]
		}
	}
	return shielded
}

// awaitsValue reports whether arg is a flag whose value is the next argument.
func awaitsValue(cmd *cobra.Command, arg string) bool {
	name, long := strings.CutPrefix(arg, "--")
	flag := cmd.Flags().Lookup(name)
	if !long {
		if len(arg) != 2 || arg[0] != '-' {
			return false
		}
		flag = cmd.Flags().ShorthandLookup(arg[1:])
	}
	return flag != nil && flag.NoOptDefVal == ""
}

func unshield(args []string) {
	for i := range args {
		args[i] = strings.TrimPrefix(args[i], shieldMark)
	}
}
