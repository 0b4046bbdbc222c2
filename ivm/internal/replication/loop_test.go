package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAttemptsInTenSimulatedMinutesOfFailure(t *testing.T) {
	errFull := errors.New("no room")
	for want, failure := range map[int]func(attempt int) error{
		28:  func(attempt int) error { return fmt.Errorf("%w: write %d", errFull, attempt) },
		603: func(int) error { return errors.New("no answer") },
	} {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			l := Loop{Costly: func(err error) bool { return errors.Is(err, errFull) }, log: slog.New(slog.NewTextHandler(&log, nil))}
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			var attempts int
			require.NoError(t, l.repeat(ctx, func(context.Context) error {
				attempts++
				return Transient(failure(attempts))
			}))
			require.Equal(t, want, attempts)
			require.Equal(t, 1, strings.Count(log.String(), "\n"))
		})
	}
}
