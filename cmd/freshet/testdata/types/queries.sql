-- name: Post :one
SELECT rowid AS number, * FROM post WHERE id = ?;

-- name: Page :many
SELECT id, title FROM post
WHERE draft = ? AND score BETWEEN ? AND ? AND title LIKE ? || '%' AND (sqlc.narg(editor) IS NULL OR editor_id = sqlc.narg(editor))
LIMIT ? OFFSET ?;

-- name: Lists :many
SELECT id FROM author
WHERE id IN (sqlc.slice(ids)) OR name IN (:names) OR bio IN (SELECT value FROM json_each(:bios)) OR photo IS :photo;

-- name: NotIn :many
SELECT bio FROM author WHERE bio NOT IN (sqlc.slice(bios));

-- name: Echo :one
SELECT :anything AS value, CAST(:count AS INTEGER) + 1 AS next, coalesce(sqlc.narg(label), 'none') AS label;

-- name: OuterJoins :many
SELECT p.id, a.id, a.name AS author, e.name AS editor, coalesce(e.name, a.name) AS either, b.line
FROM post p JOIN author a ON a.id = p.author_id LEFT JOIN author e ON e.id = p.editor_id LEFT JOIN byline b ON b.id = p.parent;

-- name: FullJoin :many
SELECT post.id, tag.post FROM post FULL JOIN tag ON tag.post = post.id;

-- name: Narrowed :many
SELECT a.bio, p.title, p.meta FROM author a LEFT JOIN post p ON p.author_id = a.id WHERE a.bio <> '' AND p.id > 0;

-- name: Totals :one
SELECT count(*), sum(score) AS sum, total(score) AS total, max(title) AS last, title AS bare, coalesce(sum(id), 0) AS ids
FROM post WHERE id > 100;

-- name: Groups :many
SELECT author_id, avg(score) AS mean, min(price) AS cheapest, group_concat(title) AS titles, sum(id) FILTER (WHERE draft > 5) AS none
FROM post GROUP BY author_id;

-- name: Subqueries :many
SELECT (SELECT count(*) FROM post WHERE author_id = a.id) AS posts, (SELECT title FROM post WHERE author_id = a.id) AS title,
  EXISTS (SELECT 1 FROM post WHERE editor_id = a.id) AS edits, id / 2 AS half, id / (id - 1) AS ratio, upper(name) AS loud,
  length(bio) AS length, date(name) AS day, CASE WHEN id = 1 THEN 'one' END AS word, iif(id = 1, 'one', 2) AS mixed
FROM author a;

-- name: Nested :many
SELECT a.id, (
  SELECT json_group_array(json_object(
    'id', p.id, 'price', p.price,
    'tags', json((SELECT json_group_array(name) FROM tag WHERE post = p.id)),
    'editor', json((SELECT json_object('name', name) FROM author WHERE id = p.editor_id)),
    'quoted', (SELECT json_object('id', p.id))))
  FROM post p WHERE author_id = a.id) AS posts
FROM author a;

-- name: NestedByJoin :many
SELECT json_group_array(json_object('id', p.id, 'title', p.title)) FILTER (WHERE p.id IS NOT NULL) AS posts,
  CASE WHEN p.id IS NULL THEN NULL ELSE json_object('title', p.title) END AS one,
  coalesce((SELECT json_array(id, name) FROM author WHERE id = a.id + 1), '[]') AS next
FROM author a LEFT JOIN post p ON p.author_id = a.id GROUP BY a.id;

-- name: Documents :many
SELECT json(meta) AS document, meta -> 'a' AS part, meta ->> 'a' AS scalar, json_object('a', 1) || '' AS text FROM post;

-- name: Windows :many
SELECT row_number() OVER w AS place, lag(title) OVER w AS before, lead(title, 1, '') OVER w AS after, sum(score) OVER w AS running,
  percent_rank() OVER w AS share, ntile(2) OVER w AS half
FROM post WINDOW w AS (ORDER BY id);

-- name: Compound :many
SELECT id, name FROM author UNION ALL SELECT NULL, score FROM post;

-- name: Thread :many
WITH RECURSIVE up(id, depth) AS (
  SELECT id, 0 FROM post WHERE parent > 0 UNION ALL SELECT parent, depth + 1 FROM post JOIN up USING (id) LIMIT 9)
SELECT * FROM up;

-- name: Search :many
SELECT rowid, body, post, snippet(search, 0, '', '', '', 5) AS snippet FROM search WHERE search MATCH :words ORDER BY rank;

-- name: Pragma :many
SELECT name FROM pragma_table_info(:table);

-- name: odd-names :many
SELECT 1 AS "a""b
*/", 2 AS __proto__, 3 AS "水" WHERE ? + 1;

-- name: Remove :exec
DELETE FROM post WHERE id = ?;
