package postgres

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshet-db/freshet/internal/schema"
	"github.com/freshet-db/freshet/ivm/postgres/internal/catalog"
	"github.com/freshet-db/freshet/ivm/postgres/internal/server"
)

func TestStoredCheckpoints(t *testing.T) {
	var c checkpoint
	require.NoError(t, c.decode(`postgres {"format":1,"source":{"system":"7","database":"5"},"slot":"freshet_a",`+
		`"tables":{"shape":"s","columns":"c","files":"f"},"salt":0,"copied":10,"reached":30,"last":{"at":20,"time":99}}`))
	require.Equal(t, checkpoint{
		Format: 1, Source: server.Identity{System: "7", Database: "5"}, Slot: "freshet_a",
		Tables: catalog.Fingerprint{Shape: "s", Columns: "c", Files: "f"}, Copied: 10, Reached: 30, Last: commit{20, 99},
	}, c)
	require.ErrorIs(t, c.decode(`postgres {"format":2}`), schema.ErrNewerFormat)
	require.ErrorContains(t, c.decode(`{"source":"1","epoch":"a"}`), "follows a NATS stream")
}
