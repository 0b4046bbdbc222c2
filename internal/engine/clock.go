package engine

import "time"

// longestSleep bounds the wait for a view's next moment. A timer does not notice that the clock has been set.
const longestSleep = time.Minute

// alarm wakes the engine when time alone is about to change a view.
type alarm struct {
	timer *time.Timer // nil unless it is set
	at    time.Time
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

// setAlarmLocked comes before the mutex is let go of.
func (e *Engine) setAlarmLocked() {
	at, ever := e.pipeline.NextTick(e.config.Refresh)
	if e.alarm.timer != nil && ever && at.Equal(e.alarm.at) {
		return
	}
	e.alarm.stop()
	if !ever || e.closed.Load() {
		return
	}
	sleep := min(at.Sub(e.config.Clock()), longestSleep)
	if e.failure != nil {
		sleep = max(sleep, e.config.Refresh)
	}
	e.alarm = alarm{time.AfterFunc(sleep, e.ring), at}
}

func (e *Engine) ring() {
	if e.lock(e.life) != nil {
		return
	}
	defer e.unlock()
	e.alarm.stop()
	_ = e.advanceLocked() // it is kept in e.failure
}
