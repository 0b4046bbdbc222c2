package replica_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/value"
	"github.com/freshet-db/freshet/ivm/replica"
)

// These helpers spell the stream's format apart from the product, so they also hold that format still.

const subject = "freshet." + replica.DefaultStream

// message is one of the stream's, with the fields of its head that tests read.
type message struct {
	Seq      uint64 `json:"-"`
	Epoch    string
	To       string
	Snapshot struct {
		ID     string
		Pieces int
	}
	head []byte
}

// position returns the text that PositionOf has for the state after the message.
func (m message) position() string {
	fields := strings.Split(m.To, ":") // version, source, commits, stamp, generation
	return fields[1] + "-" + fields[4] + "-" + fields[2]
}

// last waits until the stream has a message, and returns the newest.
func (r *rig) last() message {
	var raw *jetstream.RawStreamMsg
	r.eventually("the stream has a message", func() bool {
		stream, err := r.jetStream().Stream(r.ctx, replica.DefaultStream)
		if err == nil {
			raw, err = stream.GetLastMsgForSubject(r.ctx, subject)
		}
		return err == nil
	})
	m := message{Seq: raw.Sequence, head: []byte(raw.Header.Get("Freshet"))}
	require.NoError(r, json.Unmarshal(m.head, &m))
	return m
}

// forge stores the message that another publisher would after last. Its head is last's, with some fields changed.
func (r *rig) forge(last message, changed map[string]any, data []byte) error {
	var head map[string]any
	decoder := json.NewDecoder(bytes.NewReader(last.head))
	decoder.UseNumber()
	require.NoError(r, decoder.Decode(&head))
	head["from"] = last.To
	maps.Copy(head, changed)
	text, err := json.Marshal(head)
	require.NoError(r, err)
	forged := &nats.Msg{Subject: subject, Header: nats.Header{"Freshet-Format": {"1"}, "Freshet": {string(text)}}, Data: data}
	_, err = r.jetStream().PublishMsg(r.ctx, forged, jetstream.WithExpectLastSequence(last.Seq))
	return err
}

// put returns the data of a batch that writes one row.
func put(table string, row value.Row) []byte {
	data := value.AppendString([]byte{'T'}, table)
	return value.AppendRow(append(data, 'P'), row)
}
