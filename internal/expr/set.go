package expr

import "slices"

// Set is an immutable set of IDs, in ascending order.
type Set []ID

// SetOf returns the set of ids.
func SetOf(ids ...ID) Set {
	set := slices.Clone(ids)
	slices.Sort(set)
	return slices.Compact(set)
}

// Has reports whether id is in s.
func (s Set) Has(id ID) bool {
	_, found := slices.BinarySearch(s, id)
	return found
}

// Union returns what is in s or t.
func (s Set) Union(t Set) Set {
	if t.Within(s) {
		return s
	}
	union := slices.Concat(s, t)
	slices.Sort(union)
	return slices.Compact(union)
}

// Minus returns what is in s and not in t.
func (s Set) Minus(t Set) Set { return s.where(t, false) }

// Intersect returns what is in both.
func (s Set) Intersect(t Set) Set { return s.where(t, true) }

// where returns the members that are in t, or those that are not.
func (s Set) where(t Set, in bool) Set {
	fails := func(id ID) bool { return t.Has(id) != in }
	if !slices.ContainsFunc(s, fails) {
		return slices.Clip(s)
	}
	return slices.DeleteFunc(slices.Clone(s), fails)
}

// Meets reports whether s and t share an ID.
func (s Set) Meets(t Set) bool { return slices.ContainsFunc(s, t.Has) }

// Within reports whether all of s is in t.
func (s Set) Within(t Set) bool {
	return !slices.ContainsFunc(s, func(id ID) bool { return !t.Has(id) })
}
