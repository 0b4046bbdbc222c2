-- A COLLATE in a list of row values, or past a row value's first column, does not reach the expression around it.
CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT);
INSERT INTO t VALUES (1, 'a'), (2, 'A');
CREATE VIEW listed AS SELECT count(*) AS n FROM t GROUP BY CASE WHEN (id, a) IN ((7, 'x'), (8, 'y' COLLATE NOCASE)) THEN 0 ELSE a END;
CREATE VIEW compared AS SELECT count(*) AS n FROM t GROUP BY CASE WHEN (id, a) = (8, 'y' COLLATE NOCASE) THEN 0 ELSE a END;
CREATE VIEW subject AS SELECT count(*) AS n FROM t GROUP BY CASE WHEN a COLLATE NOCASE IN (SELECT 'y') THEN 0 ELSE a END;
INSERT INTO t VALUES (3, 'A');
