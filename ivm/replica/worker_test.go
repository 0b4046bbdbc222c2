package replica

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

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/ivm/replica/internal/broker"
)

func TestAttemptsInTenSimulatedMinutesOfFailure(t *testing.T) {
	for want, failure := range map[int]func(attempt int) error{
		28:  func(attempt int) error { return fmt.Errorf("%w: write %d", broker.ErrFull, attempt) },
		603: func(int) error { return errors.New("no answer") },
	} {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			w := worker{nc: &nats.Conn{}, log: slog.New(slog.NewTextHandler(&log, nil))}
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			var attempts int
			require.NoError(t, w.repeat(ctx, func(context.Context) error {
				attempts++
				return network(failure(attempts))
			}))
			require.Equal(t, want, attempts)
			require.Equal(t, 1, strings.Count(log.String(), "\n"))
		})
	}
}
