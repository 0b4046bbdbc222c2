package sqlite

// Cacheable is a prepared statement that a Cache can keep.
type Cacheable interface {
	// InUse reports whether the statement must be neither closed nor run by another.
	InUse() bool
	Close()
}

// Cache keeps prepared statements by their text. To make room, it closes any that are not in use.
type Cache[S Cacheable] struct {
	MaxLen, MaxText int // statements, and bytes of their text

	byText map[string]S
	text   int
}

// Get returns the statement kept under sql, which may be in use.
func (c *Cache[S]) Get(sql string) (stmt S, ok bool) {
	stmt, ok = c.byText[sql]
	return stmt, ok
}

// Add keeps a statement under a text that has none yet.
func (c *Cache[S]) Add(sql string, stmt S) {
	c.shrink(c.MaxLen-1, c.MaxText-len(sql))
	if c.byText == nil {
		c.byText = map[string]S{}
	}
	c.byText[sql] = stmt
	c.text += len(sql)
}

// Clear closes the statements that are not in use.
func (c *Cache[S]) Clear() { c.shrink(0, 0) }

// Size returns the number of statements, and the bytes of their text.
func (c *Cache[S]) Size() (statements, text int) { return len(c.byText), c.text }

func (c *Cache[S]) shrink(statements, text int) {
	for sql, stmt := range c.byText {
		if len(c.byText) <= statements && c.text <= text {
			return
		}
		if !stmt.InUse() {
			stmt.Close()
			delete(c.byText, sql)
			c.text -= len(sql)
		}
	}
}
