package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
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
