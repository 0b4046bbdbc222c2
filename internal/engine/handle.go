package engine

// Package ivm's DB and Option are opaque to users. They embed the types below, whose methods are
// unexported, so only this module reaches through them: with Of and OptionOf.

// Handle is what an ivm.DB embeds.
type Handle struct{ engine *Engine }

// NewHandle returns a handle on e.
func NewHandle(e *Engine) Handle { return Handle{e} }

func (h Handle) unwrap() *Engine { return h.engine }

// Of returns the engine of an *ivm.DB.
func Of(db interface{ unwrap() *Engine }) *Engine { return db.unwrap() }

// Setting is what an ivm.Option embeds. The zero Setting changes nothing.
type Setting struct{ change func(*Config) error }

func (s *Setting) set(change func(*Config) error) { s.change = change }

// Apply makes a setting's change.
func (c *Config) Apply(s Setting) error {
	if s.change == nil {
		return nil
	}
	return s.change(c)
}

// OptionOf returns the option that makes a change. O is ivm.Option.
func OptionOf[O any, P interface {
	*O
	set(func(*Config) error)
}](change func(*Config) error) O {
	var option O
	P(&option).set(change)
	return option
}
