package replication

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/freshet-db/freshet/internal/engine"
	"github.com/freshet-db/freshet/ivm"
	"github.com/freshet-db/freshet/storage/mirror"
	"github.com/freshet-db/freshet/storage/sqlitedb"
)

// Copy is a follower's database, and the means to write to its followed tables.
type Copy struct {
	DB     *ivm.DB
	Store  mirror.Store
	unlock func()
}

// OpenCopy opens the file at path, or the memory store if that is empty. It gives resume the position of a file.
func OpenCopy(ctx context.Context, path string, options []ivm.Option, resume func(mirror.Position) error) (*Copy, error) {
	if path == "" {
		db, err := ivm.OpenMemory(ctx, "", options...)
		if err != nil {
			return nil, err
		}
		return &Copy{db, mirror.NewMemory(engine.Of(db)), func() {}}, nil
	}
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	guarded := engine.OptionOf[ivm.Option](func(c *engine.Config) error {
		c.CheckDDL = mirror.CheckDDL
		return nil
	})
	db, err := ivm.Open(ctx, path, append(slices.Clone(options), guarded)...)
	if err != nil {
		return nil, err
	}
	file := engine.Of(db).File()
	store, stored, err := mirror.OpenFile(ctx, file)
	c := &Copy{DB: db, Store: store}
	if err == nil {
		err = resume(stored)
	}
	if err == nil {
		c.unlock, err = mirror.Lock(file.Path())
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return c, nil
}

// createPrivate makes a missing file readable only by its owner, since its rows come from a database with
// access rules of its own. SQLite gives the WAL the same permissions.
func createPrivate(path string) error {
	if path == sqlitedb.Memory {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close() // no connection has locks to lose yet
}

// Finish shows other processes that the file is no longer followed. It is for Loop.Start.
func (c *Copy) Finish(error) error {
	c.unlock()
	return nil
}
