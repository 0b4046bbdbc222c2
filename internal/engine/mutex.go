package engine

import (
	"context"
	"runtime"
	"sync"
)

// mutex is a sync.Mutex that a caller can stop waiting for. Taking it when it is free costs no more.
type mutex struct{ sync.Mutex }

// lock fails only if it has had to wait.
func (m *mutex) lock(ctx context.Context) error {
	if m.TryLock() {
		return nil
	}
	return m.wait(ctx)
}

func (m *mutex) wait(ctx context.Context) error {
	if ctx.Done() == nil {
		m.Lock()
		return nil
	}
	const yields = 4 // most holders are done within microseconds
	for range yields {
		if runtime.Gosched(); m.TryLock() {
			return nil
		}
	}
	taken := make(chan struct{})
	go func() {
		m.Lock()
		select {
		case taken <- struct{}{}:
		case <-ctx.Done():
			m.Unlock()
		}
	}()
	select {
	case <-taken:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
