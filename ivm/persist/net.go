package persist

import "slices"

// row is one side of a difference.
type row struct {
	key  string // of its record, if it is stored
	id   string // the same in both versions of an edited row; "" if that cannot be told
	json string
}

const unpaired = -1

// pair returns for each new row the index of the old one that it is. Equal values count for more than
// identity, which a VACUUM, a REPLACE or another plan can change: an unchanged row is never reported.
func pair(olds, news []row) []int {
	partners, taken := slices.Repeat([]int{unpaired}, len(news)), make([]bool, len(olds))
	for _, by := range []func(row) row{
		func(r row) row { return row{id: r.id, json: r.json} },
		func(r row) row { return row{json: r.json} },
		func(r row) row { return row{id: r.id} },
	} {
		waiting := map[row][]int{}
		for i, r := range olds {
			if k := by(r); !taken[i] && k != (row{}) {
				waiting[k] = append(waiting[k], i)
			}
		}
		for j, r := range news {
			if k := by(r); partners[j] == unpaired && len(waiting[k]) > 0 {
				partners[j] = waiting[k][0]
				waiting[k] = waiting[k][1:]
				taken[partners[j]] = true
			}
		}
	}
	return partners
}

// net returns the events that turn olds into news: first the rows that left, then the others in order.
func net(olds, news []row, partners []int) (events []string) {
	stays := make([]bool, len(olds))
	for _, i := range partners {
		if i != unpaired {
			stays[i] = true
		}
	}
	for i, r := range olds {
		if !stays[i] {
			events = append(events, `{"kind":"left","old":`+r.json+`}`)
		}
	}
	for j, r := range news {
		if i := partners[j]; i == unpaired {
			events = append(events, `{"kind":"entered","new":`+r.json+`}`)
		} else if olds[i].json != r.json {
			events = append(events, `{"kind":"changed","old":`+olds[i].json+`,"new":`+r.json+`}`)
		}
	}
	return events
}

// firstColumn is all that tells a rerun query's rows apart.
func firstColumn(json string) string {
	_, cells, err := parseRow(json)
	if err != nil || len(cells) == 0 {
		return ""
	}
	return cells[0].String()
}

// identifyByFirstColumn gives an id to each row whose first column no other has.
func identifyByFirstColumn(rows []row) {
	counts := make(map[string]int, len(rows))
	for i := range rows {
		rows[i].id = firstColumn(rows[i].json)
		counts[rows[i].id]++
	}
	for i := range rows {
		if counts[rows[i].id] > 1 {
			rows[i].id = ""
		}
	}
}
