package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// openInput opens a file, or standard input for "-". Its size is 0 if that is not known. A read that is
// waiting for a pipe or a terminal ends with the command's context.
func openInput(cmd *cobra.Command, path string) (input io.ReadCloser, size int64, err error) {
	source := io.NopCloser(cmd.InOrStdin())
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, 0, err
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, info.Size(), nil
		}
		source = file
	}
	r, w := io.Pipe()
	stop := context.AfterFunc(cmd.Context(), func() { w.CloseWithError(cmd.Context().Err()) })
	go func() {
		defer source.Close()
		defer stop()
		_, err := io.Copy(w, source)
		w.CloseWithError(err)
	}()
	return r, 0, nil
}

// decodeText reads UTF-8, or what a byte order mark says.
func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// readSQLFile returns the text of a file of SQL, or of standard input for "-", with plain line feeds.
func readSQLFile(cmd *cobra.Command, path string) (string, error) {
	const mostMiB = 16
	input, _, err := openInput(cmd, path)
	if err != nil {
		return "", err
	}
	defer input.Close()
	data, err := io.ReadAll(io.LimitReader(decodeText(input), mostMiB<<20+1))
	switch text := string(data); {
	case err != nil:
		return "", err
	case len(text) > mostMiB<<20:
		return "", fmt.Errorf("%s is larger than %d MiB", path, mostMiB)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is not UTF-8 text", path)
	default:
		return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
	}
}

// readQuery returns the SQL that a QUERY on the command line stands for.
func readQuery(cmd *cobra.Command, query string) (string, error) {
	_, err := os.Stat(query)
	if err == nil || query == "-" || strings.HasSuffix(query, ".sql") && !strings.ContainsAny(query, " \t\n") {
		return readSQLFile(cmd, query)
	}
	return query, nil
}
