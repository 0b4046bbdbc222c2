package filetable

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// hub is the one watcher of the process, since the system allows a user only a few.
var hub struct {
	mu        sync.Mutex // covers the rest, and every events
	watcher   *fsnotify.Watcher
	stopped   chan struct{}
	users     int
	listeners map[string][]*events // by path
}

// events tells one store of writes to its files.
type events struct {
	notify    func()
	joined    bool
	simulated bool // time is that of testing/synctest
	paths     []string
	on        bool
	working   bool // it is on, and every path is watched
}

func newEvents(notify func()) *events {
	e := &events{notify: notify}
	// Under testing/synctest, which has no monotonic clock, a goroutine that waits for the system stops time.
	if now := time.Now(); now == now.Round(0) { //nolint:staticcheck // Equal would ignore what is tested for
		e.simulated = true
		return e
	}
	hub.mu.Lock()
	defer hub.mu.Unlock()
	if hub.users == 0 {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			return e
		}
		hub.watcher, hub.stopped, hub.listeners = watcher, make(chan struct{}), map[string][]*events{}
		go dispatch(watcher, hub.stopped)
	}
	hub.users++
	e.joined = true
	return e
}

func dispatch(watcher *fsnotify.Watcher, stopped chan struct{}) {
	defer close(stopped)
	for {
		select {
		case event, ok := <-watcher.Events:
			if !ok {
				return
			}
			hub.mu.Lock()
			for _, e := range hub.listeners[event.Name] {
				e.notify()
			}
			hub.mu.Unlock()
		case <-watcher.Errors: // the slow poll makes up for lost events
		}
	}
}

// follow names the database to listen to.
func (e *events) follow(path string, hasWAL bool) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	e.listenLocked(false)
	e.paths = nil
	if hasWAL {
		e.paths = append(e.paths, path+"-wal")
	}
	if runtime.GOOS == "linux" { // elsewhere a watch is a descriptor, and closing that would drop SQLite's locks
		e.paths = append(e.paths, path)
	}
}

// listen turns events on or off, and reports whether every write will now bring one.
func (e *events) listen(on bool) bool {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	return e.listenLocked(on)
}

func (e *events) listenLocked(on bool) bool {
	if !e.joined || on == e.on {
		return e.working
	}
	// Windows reports a write only once it has left the cache.
	e.on, e.working = on, on && len(e.paths) > 0 && runtime.GOOS != "windows"
	for _, path := range e.paths {
		others := slices.DeleteFunc(hub.listeners[path], func(other *events) bool { return other == e })
		switch {
		case on:
			hub.listeners[path] = append(others, e)
			e.working = hub.watcher.Add(path) == nil && e.working
		case len(others) > 0:
			hub.listeners[path] = others
		default:
			delete(hub.listeners, path)
			_ = hub.watcher.Remove(path) // a watch goes with its file
		}
	}
	return e.working
}

func (e *events) close() {
	e.listen(false)
	hub.mu.Lock()
	watcher, stopped := hub.watcher, hub.stopped
	if e.joined {
		hub.users--
	}
	last := e.joined && hub.users == 0
	e.joined = false
	hub.mu.Unlock()
	if last {
		_ = watcher.Close() // it holds no data
		<-stopped
	}
}
