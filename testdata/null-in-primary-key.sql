-- A primary key that is not the rowid may hold NULL.
CREATE TABLE t (k TEXT PRIMARY KEY, v INT);
CREATE TABLE u (a INT, b INT, v INT, PRIMARY KEY (a, b));
CREATE VIEW a AS SELECT k, v FROM t ORDER BY k, v;
CREATE VIEW b AS SELECT a, count(*), count(b), sum(v) FROM u GROUP BY a;
INSERT INTO t VALUES (NULL, 1), ('a', 2);
INSERT INTO u VALUES (1, NULL, 1), (1, 1, 2);
UPDATE t SET v = 5 WHERE k IS NULL;
UPDATE u SET b = 3 WHERE b IS NULL;
DELETE FROM t WHERE k IS NULL;
