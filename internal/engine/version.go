package engine

import "context"

// Version takes in every commit that has finished, and returns the version that the views are then at.
func (e *Engine) Version(ctx context.Context) (version uint64, err error) {
	err = e.current(ctx, func() error {
		version = e.version
		return nil
	})
	return version, err
}

// Sync is Version, and also has Steps reach that version in each loop on the view, even with the same rows.
func (v *View) Sync(ctx context.Context) (version uint64, err error) {
	err = v.engine.current(ctx, func() error {
		if v.result == nil {
			return ErrViewClosed
		}
		version = v.engine.version
		v.synced.Store(version)
		for _, p := range v.places {
			signal(p.follower.wake)
		}
		return nil
	})
	return version, err
}
