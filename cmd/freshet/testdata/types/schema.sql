CREATE TABLE author (id INTEGER PRIMARY KEY, name TEXT NOT NULL, bio TEXT, photo BLOB);
CREATE TABLE post (
  id INTEGER PRIMARY KEY, author_id INTEGER NOT NULL, editor_id INTEGER, parent INTEGER, title VARCHAR(80) NOT NULL,
  score REAL NOT NULL, price DECIMAL(6, 2), draft BOOLEAN NOT NULL, created DATETIME NOT NULL, meta TEXT, other
);
CREATE TABLE tag (name TEXT PRIMARY KEY, post INTEGER NOT NULL);
CREATE VIEW byline AS SELECT post.id, author.name, 'by ' || author.name AS line FROM post JOIN author ON author.id = author_id;
CREATE VIRTUAL TABLE search USING fts5(body, post UNINDEXED);

INSERT INTO author VALUES (1, 'Ann', 'Writes', x'00ff'), (2, 'Bo', NULL, NULL);
INSERT INTO post VALUES
  (1, 1, 2, NULL, 'First', 1.5, 9.99, 0, '2020-01-01 10:00:00', '{"a":[1]}', x'01'),
  (2, 1, NULL, 1, '[2]', 2, NULL, 1, 1600000000, NULL, 'text');
INSERT INTO tag VALUES ('go', 1), (NULL, 7);
INSERT INTO search VALUES ('one word', 1);
