package sorter

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

// cursor is a place in a run.
type cursor struct {
	in   *bufio.Reader
	head record
}

// advance returns io.EOF at the run's end.
func (c *cursor) advance() error {
	length, err := c.in.Peek(lengthBytes)
	if err != nil {
		return err
	}
	size := record(length).size()
	c.head = slices.Grow(c.head[:0], size)[:size]
	_, err = io.ReadFull(c.in, c.head)
	return err
}

// cursors has the least head last.
type cursors []*cursor

// enter advances a cursor, and puts it in its place unless its run has ended.
func (all *cursors) enter(c *cursor) error {
	err := c.advance()
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		return err
	}
	at, _ := slices.BinarySearchFunc(*all, c.head.key(), func(other *cursor, key []byte) int { return bytes.Compare(key, other.head.key()) })
	*all = slices.Insert(*all, at, c)
	return nil
}

func (s *Sorter) merge(give func(record) error) error {
	if err := s.spill(); err != nil {
		return err
	}
	s.records, s.items = nil, nil
	var all cursors
	for _, run := range s.runs {
		if err := all.enter(&cursor{in: bufio.NewReaderSize(run, bufferBytes)}); err != nil {
			return err
		}
	}
	for len(all) > 0 {
		least := all[len(all)-1]
		all = all[:len(all)-1]
		if err := give(least.head); err != nil {
			return err
		}
		if err := all.enter(least); err != nil {
			return err
		}
	}
	return nil
}
