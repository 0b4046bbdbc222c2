package operators

import (
	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/storage"
)

// outer is a partition of a correlating operator, Nest or Join. It holds every outer row up to its
// frontier, those that a later filter rejects too, since a change of their inner rows can admit them.
type outer struct {
	inbox
	args  value.Row
	out   graph.Consumer
	input graph.Partition
	rows  list
	id    string // given when one of its rows first needs an entry in the store

	frontier string         // of a Join
	emitted  []graph.Change // by a Join, in this push
}

// user is an outer row that has a share.
type user struct {
	outer *outer
	key   string
}

// users is the way back from a share to its outer rows. Most shares have one, which is kept here;
// the others are keys in the store.
type users struct {
	first  user
	id     string
	stored int
}

// correlator is what Nest and Join have in common.
type correlator struct {
	stateful
	input  graph.Operator
	mail   mail[*outer]
	outers key.Map[*outer] // those that have an id
	buf    []byte
}

func newCorrelator(node *graph.Node, input graph.Operator) correlator {
	return correlator{stateful: newStateful(node), input: input}
}

func (c *correlator) userKey(us *users, u user) []byte {
	if us.id == "" {
		us.id = c.newID()
	}
	if u.outer.id == "" {
		u.outer.id = c.newID()
		c.outers.Set(u.outer.id, u.outer)
	}
	c.buf = append(append(append(c.buf[:0], us.id...), u.outer.id...), u.key...)
	return c.buf
}

func (c *correlator) addUser(us *users, u user) {
	if us.first.outer == nil {
		us.first = u
		return
	}
	us.stored++
	c.store.Set(string(c.userKey(us, u)), storage.Member(""))
}

func (c *correlator) removeUser(us *users, u user) {
	if us.first == u {
		us.first = user{}
		return
	}
	us.stored--
	c.store.Del(key.Borrow(c.userKey(us, u)))
}

func (c *correlator) appendUsers(dst []user, us *users) []user {
	if us.first.outer != nil {
		dst = append(dst, us.first)
	}
	if us.stored == 0 {
		return dst
	}
	return append(dst, c.storedUsers(us)...)
}

func (c *correlator) storedUsers(us *users) []user {
	stored := make([]user, 0, us.stored)
	for k := range c.store.Scan(us.id) {
		k = k[len(us.id):]
		stored = append(stored, user{c.outers.Get(k[:k[0]]), k[k[0]:]})
	}
	return stored
}

// close frees an outer partition, after detach has let go of each row's shares.
func (c *correlator) close(o *outer, detach func(string, value.Row)) {
	o.rows.cut(&c.stateful, "", detach)
	o.input.Close()
	if o.id != "" {
		c.outers.Delete(o.id)
	}
	c.node.Partitions--
}
