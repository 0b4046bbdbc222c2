package operators

import "github.com/freshet-db/freshet/storage"

// spares keeps a few freed objects. A row that enters a nested view opens a dozen partitions while the
// row that it evicts closes as many, and memory that is still in the cache is far cheaper than new.
type spares[T any] []*T

const mostSpares = 256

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

// parked is spares for resident values. One that has been emptied stays in the store under its key, which
// saves deleting one key and inserting another. They go when the operator's last partition does.
type parked[V storage.Value] []parking[V]

type parking[V storage.Value] struct {
	key   string
	value V
}

// park reports whether the value may stay in the store.
func (p *parked[V]) park(s *stateful, key string, value V) bool {
	if len(*p) == mostSpares || s.node.Partitions == 0 {
		return false
	}
	*p = append(*p, parking[V]{key, value})
	return true
}

// take returns a parked value and its key, or else a new key and nil.
func (p *parked[V]) take(s *stateful) (key string, value V) {
	last := len(*p) - 1
	if last < 0 {
		return s.newID(), value
	}
	taken := (*p)[last]
	(*p)[last], *p = parking[V]{}, (*p)[:last]
	return taken.key, taken.value
}

func (p *parked[V]) purge(s *stateful) {
	for _, parking := range *p {
		s.store.Del(parking.key)
	}
	*p = nil
}
