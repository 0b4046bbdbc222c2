package engine

import "context"

// Attend runs work with a context that also ends with Close, with the cause ErrClosed. Close waits for
// work before it closes the file, so work can still write what a clean stop needs.
func (e *Engine) Attend(ctx context.Context, work func(context.Context) error) error {
	e.mu.Lock()
	err := e.usableLocked(ctx)
	if err == nil {
		e.work.Add(1)
	}
	if e.mu.Unlock(); err != nil {
		return err
	}
	defer e.work.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(e.life, func() { cancel(ErrClosed) })()
	return work(ctx)
}
