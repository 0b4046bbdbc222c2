package live

import (
	"context"
	"database/sql"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm"
)

// recheckTimeout is how long the Args of a stream's views may take together when they run again. With the
// default interval, it keeps a stream from outliving its permission by more than a minute.
const recheckTimeout = 30 * time.Second

// recheck is the outcome of running Args again for the open views of a stream.
type recheck struct {
	began    time.Time
	verdicts []verdict
}

// verdict is what Args said of one feed.
type verdict struct {
	feed *feed
	args []any
	key  string
	err  error
}

// startRecheck runs Args on a goroutine of its own, so that a slow one holds up neither events nor the end
// of the stream. The channel receives the outcome, or a failure of every view if that is late.
func (s *stream) startRecheck(ctx context.Context) <-chan recheck {
	began, outcome := time.Now(), make(chan recheck, 1)
	var late []verdict
	for _, f := range s.feeds {
		if f.view != nil {
			late = append(late, verdict{feed: f, err: fmt.Errorf("the stream's Args took over %v", recheckTimeout)})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, recheckTimeout)
	inTime := context.AfterFunc(ctx, func() { outcome <- recheck{began, late} })
	go func() {
		defer cancel()
		var verdicts []verdict
		for _, v := range late {
			verdicts = append(verdicts, s.reauthorize(ctx, v.feed))
			if ctx.Err() != nil {
				return
			}
		}
		if inTime() {
			outcome <- recheck{began, verdicts}
		}
	}()
	return outcome
}

// reauthorize turns a panic into a failure, since no HTTP server is above this goroutine to recover it.
func (s *stream) reauthorize(ctx context.Context, f *feed) (v verdict) {
	v.feed = f
	defer func() {
		if cause := recover(); cause != nil {
			v.err = fmt.Errorf("panic in Args: %v\n%s", cause, debug.Stack())
		}
	}()
	v.args, v.err = s.handler.authorize(ctx, s.request, f.target)
	if v.err == nil {
		v.key, v.err = argsKey(v.args)
	}
	return v
}

// enforce ends the views that Args did not allow, and moves those whose arguments have changed.
func (s *stream) enforce(ctx context.Context, verdicts []verdict) (changed bool) {
	for _, v := range verdicts {
		switch f := v.feed; {
		case v.err != nil:
			f.refuse(s.handler.conceal(ctx, f.name, v.err))
		case v.key != f.args:
			s.move(ctx, v)
		default:
			continue
		}
		changed = true
	}
	return changed
}

func (s *stream) move(ctx context.Context, v verdict) {
	f := v.feed
	f.args = v.key
	if err := f.view.SetArgs(ctx, v.args); err != nil {
		_ = s.handler.conceal(ctx, f.name, err)
		f.refuse(errMoved) // after a mere failure, a client would keep the old arguments' rows
	}
}

// argsKey returns a text that only equal arguments share. It copies them, so an Args may reuse its memory.
func argsKey(args []any) (string, error) {
	var key []byte
	for i, arg := range args {
		named, ok := arg.(sql.NamedArg)
		if ok {
			arg = named.Value
		}
		v, err := value.OfArgument(arg)
		if err != nil {
			return "", fmt.Errorf("%w: argument %d: %w", ivm.ErrArguments, i+1, err)
		}
		key = value.Append(value.AppendString(key, named.Name), v)
	}
	return string(key), nil
}
