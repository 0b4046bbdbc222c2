package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/freshet-db/freshet/ivm"
)

// choice adds a flag that takes one of some words, the first by default, and completes them.
func choice(cmd *cobra.Command, to *string, name, usage string, words ...string) {
	*to = words[0]
	cmd.Flags().Var(oneOf{to, words}, name, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

type oneOf struct {
	chosen *string
	words  []string
}

func (o oneOf) String() string { return *o.chosen }
func (o oneOf) Type() string   { return strings.Join(o.words, "|") }

func (o oneOf) Set(word string) error {
	if !slices.Contains(o.words, word) {
		return fmt.Errorf("it must be %s", strings.Join(o.words, " or "))
	}
	*o.chosen = word
	return nil
}

// budget is the flag for the engine's memory, in bytes. It is 0 if it was not given.
type budget int64

func (b *budget) add(cmd *cobra.Command) {
	cmd.Flags().Var(b, "memory", "let views hold this much, such as 512MiB, and move the rest to disk (default a quarter of what the process may use)")
}

func (b *budget) Type() string { return "size" }

func (b *budget) String() string {
	if *b == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*b))
}

func (b *budget) Set(size string) error {
	bytes, err := humanize.ParseBytes(size)
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return errors.New("it must be a positive size, such as 512MiB or 2GB")
	}
	*b = budget(bytes)
	return nil
}

func (b *budget) options() []ivm.Option {
	if *b == 0 {
		return nil
	}
	return []ivm.Option{ivm.MemoryBudget(int64(*b))}
}
