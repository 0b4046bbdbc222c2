package workload

import (
	"math/rand/v2"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

var chat = Workload{"chat", "500 users' unread counts in 5 of 200 rooms each, over 50,000 messages", 10_000, chatRooms}

var unread = Query{"unread", `SELECT m.room_id, (SELECT count(*) FROM message WHERE room_id = m.room_id AND id > m.last_read) AS unread
	FROM member m WHERE m.user_id = ? ORDER BY m.room_id`}

func chatRooms(r *rand.Rand, size Size) app {
	const roomsEach, mostBehind = 5, 2000
	member := newTable("member", 2, "user_id INTEGER NOT NULL, room_id INTEGER NOT NULL, last_read INTEGER NOT NULL")
	message := newTable("message", 1, "id INTEGER NOT NULL, room_id INTEGER NOT NULL, sender_id INTEGER NOT NULL, body TEXT NOT NULL", "room_id, id")
	a := app{tables: []*Table{member, message}}

	history := size.Of(50_000)
	var members []value.Row
	for user := range size.Fewer(500) {
		for _, room := range r.Perm(size.Fewer(200))[:roomsEach] {
			members = append(members, value.Row{integer(user), integer(room), integer(history - r.IntN(min(history, mostBehind)))})
			a.rows = append(a.rows, member.insert(members[len(members)-1]))
		}
		a.views = append(a.views, unread.watch(user, integer(user)))
	}
	sent := 0
	send := func(from value.Row) mutation.Change {
		sent++
		return message.insert(value.Row{integer(sent), from[1], from[0], textf("Has anyone seen ticket %d?", sent)})
	}
	for range history {
		a.rows = append(a.rows, send(oneOf(r, members)))
	}
	a.next = func() []stream.Step {
		who := &members[r.IntN(len(members))]
		if r.IntN(2) == 0 {
			return tx(send(*who), member.update(who, "last_read", integer(sent)))
		}
		return tx(member.update(who, "last_read", integer(sent)))
	}
	return a
}
