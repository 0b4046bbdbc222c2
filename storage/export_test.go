package storage

// FillUp leaves the present database no room to grow.
func (b *SQLite) FillUp() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.db.conn.Script("PRAGMA max_page_count = 1") // which is raised to its size
}
