package workload

import (
	"math/rand/v2"

	"github.com/freshet-db/freshet/internal/mutation"
	"github.com/freshet-db/freshet/internal/stream"
	"github.com/freshet-db/freshet/internal/value"
)

var (
	news = Workload{"news", "a front page of the 30 newest of 10,000 stories, with counts of 100,000 votes", 30_000, newsSite(Query{"frontPage",
		`SELECT story.*, (SELECT count(*) FROM vote WHERE story_id = story.id) AS votes FROM story ORDER BY id DESC LIMIT 30`})}
	rankedNews = Workload{"news-ranked", "the same site's 30 stories with the most votes", 30_000, newsSite(Query{"mostVoted",
		`SELECT s.id, s.title, count(*) AS votes FROM story s JOIN vote v ON v.story_id = s.id
		GROUP BY s.id ORDER BY votes DESC, s.id LIMIT 30`})}
)

func newsSite(q Query) func(*rand.Rand, Size) app {
	return func(r *rand.Rand, size Size) app {
		story := newTable("story", 1, "id INTEGER NOT NULL, title TEXT NOT NULL, url TEXT NOT NULL")
		vote := newTable("vote", 2, "story_id INTEGER NOT NULL, voter_id INTEGER NOT NULL")
		var (
			stories, voters int
			votes           []value.Row
		)
		submit := func() mutation.Change {
			stories++
			return story.insert(value.Row{integer(stories), textf("Story number %d", stories), textf("/stories/%d", stories)})
		}
		upvote := func() mutation.Change {
			const meanAge = 25 // in stories: readers vote on what is new
			voters++
			votes = append(votes, value.Row{integer(max(1, stories-int(r.ExpFloat64()*meanAge))), integer(voters)})
			return vote.insert(votes[len(votes)-1])
		}
		a := app{tables: []*Table{story, vote}, views: []stream.Step{q.watch(0)}}
		for range size.Of(10_000) {
			a.rows = append(a.rows, submit())
			for range 10 {
				a.rows = append(a.rows, upvote())
			}
		}
		a.next = func() []stream.Step {
			switch percent := r.IntN(100); {
			case percent < 4:
				return tx(submit())
			case percent < 10 && len(votes) > 0:
				return tx(vote.delete(takeOne(r, &votes)))
			default:
				return tx(upvote())
			}
		}
		return a
	}
}
