-- The last row gives a list its affinities. Text against text converts nothing, so a number finds no row.
CREATE TABLE t (id TEXT NOT NULL PRIMARY KEY, a TEXT, n INT);
INSERT INTO t VALUES (5, 'x', 1);
CREATE VIEW number AS SELECT id FROM t WHERE (n, id) IN ((1, 5), (2, a));
CREATE VIEW computed AS SELECT t.id FROM t, t AS u WHERE (t.n, t.id) IN ((1, u.n + 4), (2, t.a));
CREATE VIEW text AS SELECT id FROM t WHERE (n, id) IN ((1, '5'), (2, a));
INSERT INTO t VALUES (6, 6, 2);
DELETE FROM t WHERE id = 5;
