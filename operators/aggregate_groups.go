package operators

import (
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// A group is kept under its own key in the store, where it can be changed in place. But once an operator
// holds much, or is on disk, a small new group is encoded as a row of its partition's list. That takes a
// sixth of the memory, and a hundred such groups are written at once.

// mostListed is the longest encoding of a group that a packed page takes.
const mostListed = 240

// stored returns a group that is not in hand, or nil.
func (p *aggregating) stored(key string) *storage.Group {
	if p.sole != nil && p.sole.Resident() {
		return p.sole
	}
	if g := p.fromList(key); g != nil {
		return g
	}
	stored, _ := p.store.Get(key)
	g, _ := stored.(*storage.Group)
	return g
}

func (p *aggregating) fromList(key string) *storage.Group {
	if p.groupLists == nil {
		return nil
	}
	row := p.listed.get(&p.stateful, key[len(p.id):])
	if row == nil {
		return nil
	}
	g, err := storage.DecodeGroup(key, row[0].Text())
	if err != nil {
		p.node.Graph().Fail(err)
		return nil
	}
	g.Listed = true
	return g
}

func (p *aggregating) save(g *storage.Group) {
	grown := g.Measure()
	if !g.Resident() {
		if p.list(g) {
			return
		}
		p.unlist(g)
		g.Keyed = true
		p.store.Set(g.Key, g)
		grown, p.sole = g.Size(), nil
		if g.Resident() && len(p.spec.Keys) == 0 {
			p.sole = g
		}
	}
	p.node.Grew(grown)
}

// list saves a group in the list, if it belongs there.
func (p *aggregating) list(g *storage.Group) bool {
	crowded := g.Listed || p.node.Held > mostLooseCompact || p.store.OnDisk()
	if !crowded || g.Keyed || len(p.spec.Keys) == 0 || g.HasItems() {
		return false
	}
	p.buf = g.Append(p.buf[:0])
	if len(p.buf) > mostListed {
		return false
	}
	if !g.Listed {
		g.Listed = true
		p.node.Held-- // the list counts it from now on
	}
	p.listed.set(&p.stateful, g.Key[len(p.id):], value.Row{value.Blob(string(p.buf))})
	return true
}

func (p *aggregating) unlist(g *storage.Group) {
	if g.Listed {
		g.Listed = false
		p.node.Held++
		p.listed.remove(&p.stateful, g.Key[len(p.id):])
	}
}

func (p *aggregating) delete(g *storage.Group) {
	p.unlist(g)
	p.node.Held--
	if g.Keyed {
		p.store.Del(g.Key)
		p.node.Grew(-g.Size())
	}
}

// deleteGroups goes a batch at a time, since the store must not change during a scan.
func (p *aggregating) deleteGroups() {
	const batch = 1024
	p.listed.cut(&p.stateful, "", nil)
	var keys []string
	for more := true; more && !p.node.Graph().Damaged(); keys = keys[:0] {
		freed := 0
		for k, g := range p.store.Scan(p.id) {
			keys, freed = append(keys, k), freed+g.Size()
			if len(keys) == batch {
				break
			}
		}
		for _, k := range keys {
			p.store.Del(k)
		}
		p.node.Held -= len(keys)
		p.node.Grew(-freed)
		more = len(keys) == batch
	}
}
