-- may rerun
-- To SQLite each row of a list is a SELECT of its own, in which count(*) is 1.
CREATE TABLE t (id INTEGER PRIMARY KEY);
INSERT INTO t VALUES (1), (2);
CREATE VIEW counted AS SELECT (count(*), 0) IN ((count(*), 0)) AS found FROM t;
CREATE VIEW numbered AS SELECT id, (id, 0) IN ((row_number() OVER (), 0)) AS found FROM t;
DELETE FROM t WHERE id = 2;
