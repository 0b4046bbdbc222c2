package sqlitedb

import (
	"context"
	"database/sql/driver"
	"errors"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const maxIdleSessions = 64

var maxIdleLinks = max(16, 2*runtime.NumCPU())

// pool holds the sessions behind SQL(), and the links that none of them has borrowed.
type pool struct {
	foreignKeys       atomic.Bool // what a borrowed link is set to
	foreignKeysAtOpen bool

	mu       sync.Mutex // covers the rest
	sessions map[*session]struct{}
	idle     []*link
	closed   bool
}

type connector struct{ db *DB }

func (c connector) Driver() driver.Driver { return c.db.driver }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	p := &c.db.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	s := &session{db: c.db}
	p.sessions[s] = struct{}{}
	return s, nil
}

func (p *pool) forget(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sessions, s)
}

// borrow returns the link that was given back last, or a new one.
func (db *DB) borrow(ctx context.Context) (l *link, err error) {
	l = db.pool.take()
	if l == nil {
		l, err = db.newLink(ctx, db.file.Load())
		if err != nil {
			return nil, err
		}
	}
	if on := db.pool.foreignKeys.Load(); on != l.foreignKeys {
		if err := set(l.Conn, pragma{"foreign_keys", strconv.FormatBool(on)}); err != nil {
			return nil, also(err, l.close())
		}
		l.foreignKeys = on
	}
	return l, nil
}

func (p *pool) take() (l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		l = p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
	}
	return l
}

func (p *pool) giveBack(l *link) {
	var spare *link
	p.mu.Lock()
	p.idle = append(p.idle, l)
	if len(p.idle) > maxIdleLinks {
		spare = p.idle[0]
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	p.mu.Unlock()
	if spare != nil {
		_ = spare.close() // it holds nothing
	}
}

func (p *pool) allSessions() []*session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.sessions))
}

// busy reports whether any session has work under way. It shuts those that have let theirs lie too long.
func (p *pool) busy(patience time.Duration) (busy bool) {
	for _, s := range p.allSessions() {
		busy = s.busy(patience) || busy
	}
	return busy
}

// drain closes the links that no call is using at the moment, for a file that is retired.
func (p *pool) drain() {
	for _, s := range p.allSessions() {
		if s.mu.TryLock() {
			_ = s.leaveOldFile() // its user is told
			s.mu.Unlock()
		}
	}
	for l := p.take(); l != nil; l = p.take() {
		_ = l.close() // it holds nothing
	}
}

func (p *pool) close() (err error) {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for _, s := range p.allSessions() {
		s.mu.Lock()
		err = errors.Join(err, s.shut(ErrClosed))
		s.mu.Unlock()
	}
	for l := p.take(); l != nil; l = p.take() {
		err = errors.Join(err, l.close())
	}
	return err
}
