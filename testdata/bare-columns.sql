-- A bare column comes from the row of the min or max; HAVING and aliases.
CREATE TABLE t (id INTEGER PRIMARY KEY, g INT, n INT, s TEXT);
CREATE VIEW a AS SELECT g, s, max(n), count(*) FROM t GROUP BY g;
CREATE VIEW b AS SELECT s, min(n) FROM t;
CREATE VIEW c AS SELECT g % 2 AS p, sum(n) AS n FROM t WHERE p >= 0 GROUP BY p HAVING n > 0 OR 1 ORDER BY n, p;
CREATE VIEW d AS SELECT count(*) FROM t HAVING count(*) > 2;
CREATE VIEW e AS SELECT g, (SELECT count(*) FROM t u WHERE u.n > t.g), (SELECT max(t.n)) FROM t GROUP BY g;
CREATE VIEW f AS SELECT DISTINCT count(*) FROM t GROUP BY g ORDER BY 1;
CREATE VIEW h AS SELECT sum(s), total(s), avg(s), sum(DISTINCT n) FILTER (WHERE g = 1) FROM t;
INSERT INTO t VALUES (1, 1, 5, 'a'), (2, 1, 7, '2'), (3, 2, 1, '1.5'), (4, 2, NULL, '3x');
DELETE FROM t WHERE id = 1;
UPDATE t SET n = 9 WHERE id = 4;
DELETE FROM t WHERE id > 2;
DELETE FROM t;
