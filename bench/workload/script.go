package workload

import (
	"errors"
	"io"
	"slices"

	"github.com/freshet-db/freshet/internal/stream"
)

// Script is a stream in the order of playing: Load, Views, Warm, Timed.
type Script struct {
	Tables  []*Table      // nil in a recorded stream
	Load    []stream.Step // creates and fills the tables
	Views   []stream.Step
	Warm    []stream.Step
	Timed   []stream.Step
	Ordered bool // every query orders its rows fully
}

// WithoutViews returns the script with none of its first views.
func (s *Script) WithoutViews() *Script {
	bare := *s
	bare.Views = nil
	return &bare
}

// Count returns how many of the steps a time is divided by: all but those that close a view.
func Count(steps []stream.Step) (n int) {
	for i := range steps {
		if steps[i].Kind != stream.Unwatch {
			n++
		}
	}
	return n
}

// Read makes a script of a recorded stream. What is timed starts at the phase named "run", or if there
// is none after the first views have opened.
func Read(r io.Reader) (*Script, error) {
	var steps []stream.Step
	run := -1
	for decoder := stream.NewDecoder(r); ; {
		step, err := decoder.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if step.Kind == stream.Phase && step.Name == "run" && run < 0 {
			run = len(steps)
		} else if step.Kind != stream.Phase && step.Kind != stream.Print {
			steps = append(steps, step)
		}
	}
	views := slices.IndexFunc(steps, func(s stream.Step) bool { return s.Kind == stream.Watch })
	if views < 0 {
		return nil, errors.New("the stream opens no view")
	}
	warm := views
	for warm < len(steps) && steps[warm].Kind == stream.Watch {
		warm++
	}
	if run < 0 {
		run = warm
	}
	views, warm = min(views, run), min(warm, run)
	if Count(steps[run:]) == 0 {
		return nil, errors.New("the stream has no step to time after its views have opened")
	}
	return &Script{Load: steps[:views], Views: steps[views:warm], Warm: steps[warm:run], Timed: steps[run:]}, nil
}

// Write writes steps as a stream.
func Write(w io.Writer, steps []stream.Step) error {
	encoder := stream.NewEncoder(w)
	for _, step := range steps {
		if err := encoder.Encode(step); err != nil {
			return err
		}
	}
	return nil
}
