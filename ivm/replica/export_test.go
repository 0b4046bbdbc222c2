package replica

// Hold stops a follower after its next step, until the returned function is called.
func Hold(f *Follower) (resume func()) {
	f.mu.Lock()
	return f.mu.Unlock
}
