-- A moving sum stays a real once one has passed through its frame, unless the frame has an EXCLUDE.
CREATE TABLE t (id INTEGER PRIMARY KEY, a);
INSERT INTO t VALUES (1, 0.5), (2, 4);
CREATE VIEW moving AS SELECT id, typeof(sum(a) OVER (ORDER BY id ROWS CURRENT ROW)) AS kind FROM t;
CREATE VIEW excluding AS SELECT id, typeof(sum(a) OVER (ORDER BY id ROWS CURRENT ROW EXCLUDE NO OTHERS)) AS kind FROM t;
INSERT INTO t VALUES (3, 5);
DELETE FROM t WHERE id = 1;
