package operators

import (
	"iter"

	"github.com/freshet-db/freshet/graph"
	"github.com/freshet-db/freshet/internal/key"
	"github.com/freshet-db/freshet/internal/value"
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

	frontier string // of a Join
}

// user is an outer row that has a share.
type user struct {
	outer *outer
	key   string
}

// users is the way back from a share to its outer rows. Most shares have one, which is kept here.
type users struct {
	first user
	rest  *list // keys alone: the outer partition's id, then the row's key; nil if empty
}

const usersBytes = 64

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

func (c *correlator) userKey(u user) []byte {
	if u.outer.id == "" {
		u.outer.id = c.newID()
		c.outers.Set(u.outer.id, u.outer)
	}
	c.buf = append(append(c.buf[:0], u.outer.id...), u.key...)
	return c.buf
}

func (c *correlator) addUser(us *users, u user) {
	if us.first.outer == nil {
		us.first = u
		return
	}
	if us.rest == nil {
		us.rest = &list{}
		c.node.Pin(usersBytes)
	}
	us.rest.set(&c.stateful, string(c.userKey(u)), value.Row{})
	c.node.Held-- // the row itself is counted, and whether it is the first depends on the past
}

func (c *correlator) removeUser(us *users, u user) {
	if us.first == u {
		us.first = user{}
		return
	}
	if us.rest == nil || us.rest.remove(&c.stateful, key.Borrow(c.userKey(u))) == nil {
		c.node.Graph().Fail(errUnstable) // the row's true share would keep it as a user
		return
	}
	c.node.Held++
	if us.rest.len == 0 {
		us.rest = nil
		c.node.Pin(-usersBytes)
	}
}

// rejectUsers passes the error of a share on to the partitions that use it.
func (c *correlator) rejectUsers(us *users, err error) {
	for u := range c.usersOf(us) {
		c.node.Graph().RejectFor(u.outer.owner, err)
	}
}

// usersOf yields a share's users, which must not change meanwhile.
func (c *correlator) usersOf(us *users) iter.Seq[user] {
	return func(yield func(user) bool) {
		if us.first.outer != nil && !yield(us.first) || us.rest == nil {
			return
		}
		for k := range us.rest.from(&c.stateful, "") {
			if !yield(user{c.outers.Get(k[:k[0]]), k[k[0]:]}) {
				return
			}
		}
	}
}

// close frees an outer partition, after detach has let go of each row's shares.
func (c *correlator) close(o *outer, detach func(string, value.Row)) {
	o.rows.cut(&c.stateful, "", detach)
	o.input.Close()
	if o.id != "" {
		c.outers.Delete(o.id)
	}
	c.closed()
}
