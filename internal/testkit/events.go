package testkit

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// EventStream is a response, read as a client in any language would. It is closed with its test.
type EventStream struct {
	*http.Response
	t      *testing.T
	reader *bufio.Reader
}

// Get requests a URL, with headers given as names and values in turn.
func Get(t *testing.T, client *http.Client, url string, headers ...string) *EventStream {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = response.Body.Close() })
	return &EventStream{response, t, bufio.NewReader(response.Body)}
}

// Line returns the next line.
func (s *EventStream) Line() string {
	s.t.Helper()
	line, err := s.reader.ReadString('\n')
	require.NoError(s.t, err)
	return strings.TrimSuffix(line, "\n")
}

// Next returns the data of the next event, which must be one line.
func (s *EventStream) Next() string {
	s.t.Helper()
	for {
		if data, ok := strings.CutPrefix(s.Line(), "data: "); ok {
			require.Empty(s.t, s.Line())
			return data
		}
	}
}

// Rest waits for the end of the response, and returns what has not been read.
func (s *EventStream) Rest() string {
	s.t.Helper()
	rest, err := io.ReadAll(s.reader)
	require.NoError(s.t, err)
	return string(rest)
}
