-- name: ListMessages :many
SELECT id, body FROM message WHERE room = ? ORDER BY id DESC LIMIT ?;

-- name: Post :exec
INSERT INTO message (room, body) VALUES (?, ?);
