SELECT * FROM p JOIN q USING (a)
SELECT * FROM p NATURAL FULL JOIN q
SELECT * FROM p RIGHT JOIN q USING (a) FULL JOIN r USING (a)
SELECT p.*, q.* FROM p FULL JOIN q USING (a)
SELECT p.*, q.* FROM p RIGHT JOIN q USING (a)
SELECT a, p.a, q.a, r.a FROM p FULL JOIN q USING (a) LEFT JOIN r USING (a) WHERE a = '1'
SELECT * FROM r, (p JOIN q USING (a))
SELECT * FROM (p JOIN q USING (a)), r
SELECT * FROM (p JOIN r USING (a)) AS x
SELECT * FROM u, (p NATURAL JOIN q)
SELECT * FROM r LEFT JOIN (p FULL JOIN q USING (a)) USING (a)
SELECT * FROM r LEFT JOIN (p JOIN q USING (a)) AS x ON x.a = r.a
SELECT x.b, x.c, p.id, x.a FROM (p LEFT JOIN q USING (a)) AS x
SELECT x.id, x.d FROM (p LEFT JOIN r ON p.a = r.a) AS x
SELECT p.* FROM r, (p JOIN q USING (a))
SELECT * FROM (p) AS x JOIN (q) ON x.a = q.a
SELECT rowid, oid, _rowid_, main.p.a, "a", [a], `a`, "nothing" FROM main.p
SELECT a + 1 AS n FROM p WHERE n > 1 GROUP BY n HAVING n < 9 ORDER BY -n
SELECT a AS id, id AS a FROM p ORDER BY a LIMIT 2
SELECT a AS id, id AS a FROM p ORDER BY +id, p.id LIMIT 2
SELECT a AS n FROM p WHERE EXISTS (SELECT 1 FROM r WHERE r.a = n)
SELECT count(*) AS n FROM p GROUP BY a HAVING (SELECT n) > 1
SELECT a, count(*) FROM p GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1, 2
SELECT count(*) FROM p GROUP BY NULL
SELECT count(*), count() FROM p WHERE 0
SELECT count(*) FROM p HAVING count(*) > 2
SELECT 1 WHERE (SELECT count(*) FROM p) > 2
SELECT count(*), sum(2), max(3)
SELECT DISTINCT count(*) FROM p GROUP BY a
SELECT max(id), b FROM p GROUP BY a
SELECT min(id) FILTER (WHERE a = 1), b FROM p HAVING count(*) FILTER (WHERE a = 1)
SELECT (SELECT count(p.a)) FROM p
SELECT a, (SELECT sum(p.id) FROM r) FROM p GROUP BY a
SELECT (SELECT sum(p.id + r.a) FROM r) FROM p
SELECT (SELECT count(*) FROM r WHERE r.a < (SELECT max(p.a))) FROM p
SELECT (SELECT count((SELECT p.a)) FROM r) FROM p
SELECT (SELECT count(*) FILTER (WHERE p.a = 1) FROM r) FROM p
SELECT id FROM p WHERE a IN (SELECT a FROM q) OR b IN (SELECT c FROM q)
SELECT id, a IN u, a NOT IN u FROM p
SELECT id, (a, id) IN (VALUES (1, 1), (NULL, 2)), (a, id) NOT IN ((2, 2), (1, NULL)) FROM p
SELECT id FROM p WHERE (a, id) = (SELECT a, d FROM r ORDER BY d LIMIT 1)
SELECT id FROM p WHERE (a, id) BETWEEN (1, 2) AND (2, 9)
SELECT id FROM p WHERE a = 1 OR a = '2' OR 3.0 = a
SELECT id FROM p WHERE b = 'X' OR b = 'y' COLLATE BINARY
SELECT id, b IN (SELECT c FROM q), b COLLATE BINARY IN (SELECT c FROM q) FROM p
SELECT id, c IN (SELECT b FROM p), c = (SELECT b FROM p ORDER BY id) FROM q
SELECT id, a IN (SELECT a FROM r UNION SELECT 7) FROM q
SELECT id, a IN (SELECT 7 UNION SELECT a FROM r) FROM q
SELECT id, a IN (SELECT a FROM r UNION SELECT '7') FROM q
SELECT id, 'X' IN (SELECT b FROM p UNION ALL SELECT c FROM q), 'X' IN (SELECT c FROM q UNION ALL SELECT b FROM p) FROM q
SELECT id, a = (SELECT a FROM r WHERE 0 UNION ALL SELECT 1), a = (SELECT 1 UNION ALL SELECT a FROM r) FROM q
SELECT id, a IN (VALUES (1), (2)), a IN (1, 2), a IN (SELECT 1), 1 IN (a) FROM q
SELECT id FROM p WHERE NOT a NOT NULL
SELECT id, c IN (SELECT b FROM p EXCEPT SELECT 'q'), c IN (SELECT 'q' UNION SELECT b FROM p) FROM q
SELECT "(a)+ 1" FROM (SELECT (a)+ 1 FROM p)
SELECT id FROM p WHERE EXISTS (SELECT count(*) FROM r WHERE 0)
SELECT EXISTS (SELECT a FROM p LIMIT 1 OFFSET 2), (SELECT id FROM p ORDER BY id LIMIT 0), (SELECT id FROM p ORDER BY id LIMIT -1 OFFSET 1)
SELECT EXISTS (SELECT DISTINCT a FROM p WHERE a = 1 LIMIT 1 OFFSET 1)
SELECT id FROM p ORDER BY id LIMIT '2' OFFSET 1.0
SELECT id FROM p ORDER BY id LIMIT (SELECT count(*) FROM r) OFFSET (SELECT count(*) - 2 FROM q)
SELECT a FROM p UNION SELECT a FROM q ORDER BY a DESC LIMIT 3
SELECT a AS x FROM p UNION ALL SELECT d AS y FROM r ORDER BY y LIMIT 3 OFFSET 1
SELECT count(*) FROM (SELECT b FROM p UNION SELECT c FROM q)
SELECT count(*) FROM (SELECT c FROM q UNION SELECT b FROM p)
SELECT count(*) FROM (SELECT c || '' FROM q INTERSECT SELECT b FROM p)
SELECT count(*) FROM (SELECT c FROM q EXCEPT SELECT b COLLATE NOCASE FROM p)
VALUES (1, 2), ((SELECT count(*) FROM p), NULL) UNION ALL SELECT a, d FROM r
WITH p(x, y) AS (SELECT a, d FROM r), s AS (SELECT * FROM p) SELECT * FROM s, main.p WHERE x = a
WITH RECURSIVE s AS (SELECT a FROM p) SELECT * FROM s x, s y WHERE x.a < y.a
SELECT (WITH s AS (SELECT p.a AS x) SELECT count(*) FROM s, r WHERE r.a = x) FROM p
SELECT "a + 1", "a:1" FROM (SELECT a + 1, a, id AS a FROM p)
SELECT "a+1", "count( * )" FROM (SELECT a+1, count( * ) FROM p GROUP BY a)
SELECT x, y FROM p LEFT JOIN (SELECT 1 AS x, coalesce(a, 5) AS y, a AS z FROM r) ON z = p.a
SELECT json_group_array(json_object('id', id, 'r', (SELECT json_group_array(d ORDER BY d) FROM r WHERE r.a = p.a)) ORDER BY id) FROM p
SELECT json_array(j, json(j)) FROM (SELECT json_object('a', a) AS j FROM p)
SELECT json_group_object(b, a ORDER BY id) FROM p
SELECT group_concat(b, a ORDER BY id), string_agg(a, NULL ORDER BY id), sum(b), total(b), sum(DISTINCT a) FROM p
SELECT sum(a), avg(a), min(a), max(a) FROM q
SELECT id, CASE (a, id) WHEN (1, 1) THEN 'first' ELSE 'other' END FROM p
SELECT p.id, q.id FROM p INDEXED BY p_a LEFT JOIN q NOT INDEXED ON q.a = p.a
SELECT p.id, r.d FROM p JOIN r ON r.a = q.a JOIN q ON q.id = p.id
SELECT id FROM p WHERE 0 AND (a, b) IN (SELECT 1)
SELECT id FROM p WHERE 1 OR (a, b) IN (SELECT 1)
SELECT id FROM (SELECT id, a IN (SELECT 1, 2) AS unused FROM p)
SELECT id FROM p WHERE EXISTS (SELECT (a, b) IN (SELECT 1))
SELECT id, nowhere IN (), (SELECT 1 UNION SELECT 1, 2) NOT IN (), (SELECT nullif()) AND 0x0 AND nowhere FROM p
SELECT 0 AND (SELECT count(p.a)), (SELECT random()) IN () FROM p
SELECT id FROM p WHERE a IN () AND EXISTS (WITH w(x, y) AS (SELECT 1) SELECT * FROM w, nowhere)
SELECT main.p.id FROM main.p JOIN "MAIN".u USING (a)
SELECT x / 2 FROM (SELECT CAST(a AS REAL) AS x FROM p UNION ALL SELECT d FROM r)
SELECT x / 2 FROM (SELECT CAST(a AS REAL) COLLATE BINARY AS x FROM p UNION ALL SELECT d FROM r)
SELECT x = '1' FROM (SELECT a AS x FROM p UNION ALL SELECT CASE WHEN d THEN +d ELSE NULL END FROM r)
SELECT x = '1' FROM (SELECT a AS x FROM p UNION ALL SELECT abs(1))
SELECT x = 'x' FROM (SELECT c || '' AS x FROM q UNION ALL SELECT b FROM p)
SELECT count(*) FROM (SELECT 'x' EXCEPT SELECT 'X' UNION SELECT b FROM p WHERE 0)
SELECT column1 = '1' FROM (VALUES (1), (CAST(2 AS INTEGER)))
WITH w(x) AS (VALUES (1), (CAST(2 AS INTEGER))) SELECT x = '1' FROM w
SELECT id, c || '' IN (VALUES ('x'), ('y' COLLATE NOCASE)), c || '' IN (VALUES ('z' COLLATE NOCASE), ('x')) FROM q
SELECT id, (c || '', 1) IN (('x', 1), ('z' COLLATE NOCASE, 1)), (a || '', 1) IN ((1, 1), (id, 2)) FROM q
SELECT id, c IN ('x' COLLATE NOCASE), c IN (('x' COLLATE NOCASE) || '') FROM q
SELECT id, ('X', 1) = (SELECT b, 1), (SELECT b, 1) IN (SELECT 'X', 1), (SELECT b, 1) BETWEEN ('X', 1) AND ('X', 1) FROM p
SELECT (SELECT 10 UNION ALL SELECT c FROM q) > 9, (SELECT 10 UNION ALL SELECT c FROM q) = '10'
SELECT atan2(-0.0, -1), atan2(-+0e0, -1), atan2(- -0.0, -1), atan2(abs(-0.0), -1), atan2(CAST('-0' AS REAL), -1), atan2('-0' * 1.0, -1), atan2('-' * 1.0, -1)
SELECT CAST('1.5' AS ""), CAST('1.5' AS "big" INT), CAST('1.5' AS big /* int */ number)
