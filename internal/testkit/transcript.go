package testkit

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Transcript is output that can be read while it is written.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (tr *Transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(p)
}

func (tr *Transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

// Await waits until the output contains a text.
func (tr *Transcript) Await(t *testing.T, text string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.Contains(t, tr.String(), text) }, time.Minute, 5*time.Millisecond)
}
