package seq

// Near returns the value of the last entry at or before key, or else of the first entry after it: it
// looks in one leaf only. The tree must not be empty.
func (t *Tree[V]) Near(key string) V {
	n, prefix := t.root, Prefix(key)
	for n.kids != nil {
		n = n.kids[n.kids.floor(prefix, key)].Val
	}
	return n.items[n.items.floor(prefix, key)].Val
}
