package operators

// spares keeps a few freed objects. A row that enters a nested view opens a dozen partitions while the
// row that it evicts closes as many, and memory that is still in the cache is far cheaper than new.
type spares[T any] []*T

const mostSpares = 64

// get returns an object as put left it, or a zero one.
func (s *spares[T]) get() *T {
	last := len(*s) - 1
	if last < 0 {
		return new(T)
	}
	object := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	return object
}

// put resets an object that nothing refers to any more, and may keep it.
func (s *spares[T]) put(object *T, reset T) {
	if len(*s) < mostSpares {
		*object, *s = reset, append(*s, object)
	}
}
