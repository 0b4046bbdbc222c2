-- name: ListMessages :many
SELECT sqlc.embed(message), sqlc.embed(author), length(body), upper(name)
FROM message JOIN author ON author.id = message.author_id
WHERE room = ? ORDER BY message.id DESC LIMIT ?;

-- name: MessagesBy :many
SELECT id, body FROM message WHERE room = ? AND author_id IN (sqlc.slice('authors')) ORDER BY id;

-- name: ListAuthors :many
SELECT * FROM author ORDER BY name, id;

-- name: GetAuthor :one
SELECT * FROM author WHERE id = ?;

-- name: CountMessages :one
SELECT count(*) FROM message;

-- name: Post :one
INSERT INTO message (room, author_id, body) VALUES (?, ?, ?) RETURNING id;

-- name: Clear :execrows
DELETE FROM message WHERE room = ?;
