package wal

import "time"

// burst is how many turns may come at once after a quiet time.
const burst = 32

// pacer spaces out turns that keep coming too fast, and delays no others.
type pacer struct {
	every time.Duration
	due   time.Time
}

func (p *pacer) wait() {
	if earliest := time.Now().Add(-burst * p.every); p.due.Before(earliest) {
		p.due = earliest
	}
	p.due = p.due.Add(p.every)
	time.Sleep(time.Until(p.due))
}
