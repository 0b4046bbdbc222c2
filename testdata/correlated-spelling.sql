-- Outer rows that are equal but spelt differently do not share a subquery's value.
CREATE TABLE t (id INTEGER PRIMARY KEY, x COLLATE NOCASE);
CREATE TABLE u (id INTEGER PRIMARY KEY, y TEXT);
CREATE VIEW a AS SELECT id, (SELECT x || y FROM u WHERE x = y ORDER BY id), (SELECT count(*) FROM u WHERE y = x) FROM t;
CREATE VIEW b AS SELECT id, x IN (SELECT y FROM u), x NOT IN (), NULL IN (SELECT y FROM u) FROM t;
INSERT INTO t VALUES (1, 'a'), (2, 'A'), (3, 1), (4, 1.0), (5, NULL);
INSERT INTO u VALUES (1, 'a'), (2, '1'), (3, '1.0');
DELETE FROM u WHERE id = 1;
