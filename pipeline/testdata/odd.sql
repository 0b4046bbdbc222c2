-- Each block is a case, with a statement on each line. ROWS gives a table's columns, its key first, and their values
-- for row i. A SELECT may be followed by rows of arguments. THEN is a write to make once the views are open.
-- A case with THEN, or with other SQL than CREATE, runs only on files.

-- arguments that only the order reads
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, x INTEGER)
CREATE INDEX t_g ON t (g)
ROWS t (id,g,x) i, i % 5, i * 7 % 31
SELECT id FROM t WHERE EXISTS (SELECT 1 FROM t WHERE g = 1) ORDER BY (x - ?1) * (x - ?1), id LIMIT 3 OFFSET 1; -- (9), (20)
SELECT id FROM t WHERE g = (SELECT min(g) FROM t) ORDER BY x % ?1, id LIMIT ?2 OFFSET 1; -- (4, 2), (7, 3)
SELECT t.id FROM t u LEFT JOIN t ON t.g = u.g WHERE u.id = 3 ORDER BY t.x % ?1, t.id LIMIT 3; -- (4), (7)
SELECT t.id FROM t u JOIN t ON t.g = u.g WHERE u.id = 3 ORDER BY t.x % ?1, t.id LIMIT 3 OFFSET 1; -- (4), (7)
SELECT id, (SELECT u.id FROM t u WHERE EXISTS (SELECT 1 FROM t WHERE g = 1) ORDER BY u.x % ?1, u.id LIMIT 1 OFFSET 2) FROM t ORDER BY id LIMIT 2; -- (4), (7)
SELECT id FROM t WHERE g = 1 OR id = 7 ORDER BY x % ?1, id LIMIT 3; -- (4), (7)
SELECT id FROM t ORDER BY CASE ?1 WHEN 1 THEN x WHEN 2 THEN -x END, coalesce(?2, g), id LIMIT 3; -- (1, NULL), (2, 1), (NULL, NULL), ('1', 0)

-- limits
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, x INTEGER)
CREATE INDEX t_g ON t (g)
ROWS t (id,g,x) i, i % 5, i * 7 % 31
SELECT id FROM t ORDER BY x, id LIMIT ?1 OFFSET ?2; -- (0, 0), (-1, 35), ('2', '3'), (2.0, -4), (2, 9223372036854775807), (9223372036854775807, 30), (3, 600)
SELECT id FROM t WHERE g = 1 UNION ALL SELECT -id FROM t ORDER BY 1 LIMIT ?1 OFFSET ?2; -- (0, 1), (-1, 35), ('1e1', 1), (1, '0.2e2'), (9223372036854775807, 30), (3, -9223372036854775808)
SELECT g FROM t UNION SELECT x FROM t ORDER BY 1 DESC LIMIT ?1; -- (0), (-2), (' 3 '), ('1e1')
SELECT t.id FROM t u JOIN t ON t.g = u.g WHERE u.id = 3 ORDER BY t.x, t.id LIMIT ?1; -- (0), (-1), ('2')
SELECT u.id, t.id FROM t u LEFT JOIN t ON t.g = u.x WHERE u.id = 3 ORDER BY t.x, t.id LIMIT ?1; -- (0), (-1), ('2')
SELECT g, count(*) FROM t GROUP BY g ORDER BY g LIMIT ?1 OFFSET ?2; -- (0, 0), (-1, 2), ('2', -1)
SELECT count(*), EXISTS (SELECT 1 FROM t LIMIT ?1), (SELECT id FROM t ORDER BY id LIMIT ?1) FROM (SELECT 1 FROM t WHERE id = 3 LIMIT ?1); -- (0), (-1), ('0'), (0.0)

-- a key that is complete before the index's order ends
CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER NOT NULL, b INTEGER NOT NULL, g INTEGER, c INTEGER, d INTEGER)
CREATE UNIQUE INDEX t_key ON t (a, b)
CREATE INDEX t_g ON t (g, b, c)
ROWS t (id,a,b,g,c,d) i, i % 2, i / 2, i % 7, i % 3, i % 4
SELECT id FROM t WHERE a = ?1 AND g = ?2 ORDER BY b, c, d LIMIT 2; -- (1, 1), (0, 2)
SELECT id FROM t WHERE a = 1 AND g = ?1 ORDER BY b DESC, d LIMIT 2 OFFSET 1; -- (1), (2)
SELECT DISTINCT b, c FROM t WHERE a = ?1 AND g = ?2 ORDER BY b, c LIMIT 2; -- (1, 1), (0, 2)

-- expression indexes
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, h INTEGER, k INTEGER, doc TEXT, s TEXT)
CREATE INDEX t_g ON t (g, doc ->> 'a')
CREATE INDEX t_h ON t (h, json_object('s', s))
CREATE INDEX t_k ON t (k, (1), s COLLATE NOCASE DESC)
CREATE INDEX t_sum ON t (g + h DESC, s || 'x' COLLATE NOCASE)
CREATE INDEX t_cast ON t (CAST(k AS TEXT), twist(g))
CREATE INDEX t_test ON t (g = 1 OR h = 1, NOT k)
ROWS t (id,g,h,k,doc,s) i, nullif(i % 5, 4), i % 3, i % 11, json_object('a', i % 4), char(65 + i % 3 + i % 2 * 32)
SELECT DISTINCT g FROM t ORDER BY g LIMIT 3
SELECT g, max(id) FROM t GROUP BY g ORDER BY g DESC
SELECT DISTINCT k FROM t ORDER BY k DESC LIMIT 3
SELECT id FROM t WHERE g > (SELECT min(h) FROM t) ORDER BY id
SELECT s FROM t WHERE h = ?1 ORDER BY s LIMIT 3; -- (1), (2)
SELECT k FROM t WHERE g = ?1 ORDER BY k LIMIT 3; -- (1), (2)
SELECT id FROM t WHERE k = ?1 ORDER BY s COLLATE NOCASE, id LIMIT 2; -- (1), (2)
SELECT id FROM t WHERE g + h > ?1 ORDER BY g + h, id LIMIT 4; -- (1), ('1'), (NULL)
SELECT id FROM t WHERE g + h = ?1 AND s || 'x' COLLATE NOCASE > 'AX' ORDER BY id; -- (1), (2.0)
SELECT id FROM t WHERE CAST(k AS TEXT) >= ?1 ORDER BY CAST(k AS TEXT), twist(g), id LIMIT 4; -- (1), ('10'), (x'00')
SELECT id FROM t WHERE (g = 1 OR h = 1) = ?1 ORDER BY NOT k, id LIMIT 4; -- (1), (0)
SELECT id FROM t WHERE g = ?1 AND doc ->> 'a' >= ?2 ORDER BY doc ->> 'a' DESC, id LIMIT 3; -- (1, 1), (2, '1')

-- partial indexes
CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER, c INTEGER, d INTEGER, e INTEGER, n INTEGER NOT NULL, s TEXT)
CREATE INDEX t_a ON t (a) WHERE 1
CREATE INDEX t_b ON t (b) WHERE n > 1 AND true
CREATE INDEX t_c ON t (c) WHERE n > 1 OR 0
CREATE INDEX t_d ON t (d) WHERE NOT (n <= 1 AND 1)
CREATE INDEX t_e ON t (e) WHERE n BETWEEN 1 AND 2
CREATE INDEX t_s ON t (s) WHERE t.n IN (3) AND s LIKE 'a%'
CREATE INDEX t_n ON t (n) WHERE a = 1 AND b >= a
CREATE INDEX t_ab ON t (c, a) WHERE e NOT IN () AND s <> "x"
CREATE INDEX t_de ON t (d, e) WHERE CASE WHEN n IS NULL THEN 0 ELSE 1 END
CREATE INDEX t_ed ON t (e, d) WHERE (n > 2) IS TRUE OR 1
CREATE INDEX t_ba ON t (b, a) WHERE likely(s > 'a') AND (a, b) = (1, 1)
CREATE UNIQUE INDEX t_one ON t (s, n) WHERE id < 4
ROWS t (id,a,b,c,d,e,n,s) i, i % 2, i % 3, i % 5, i % 7, i % 11, i % 4, char(97 + i % 3)
SELECT id FROM t WHERE a = ?1 ORDER BY id LIMIT 3; -- (1), (0)
SELECT id FROM t WHERE b = ?1 AND n > ?2 ORDER BY id LIMIT 3; -- (1, 2), (1, 0), (1, NULL), (1, '1'), (2, 0.5)
SELECT id FROM t WHERE c = ?1 AND n = ?2 ORDER BY id LIMIT 3; -- (1, 2), (1, 0)
SELECT id FROM t WHERE d = ?1 AND n = ?2 ORDER BY id LIMIT 3; -- (1, 2), (1, 0)
SELECT count(*) FROM t WHERE e = ?1 AND (n = ?2 OR n = 1); -- (1, 2), (1, 0), (3, 3)
SELECT id FROM t WHERE s = ?1 AND n = 3 AND s LIKE 'a%' ORDER BY id; -- ('a'), ('b')
SELECT id FROM t WHERE n = ?1 AND a = 1 AND b >= a ORDER BY id; -- (1), (3)
SELECT id FROM t WHERE c = 1 AND a = ?1 AND s <> 'x' ORDER BY id; -- (1), (0)
SELECT id FROM t WHERE d = 1 AND e > ?1 ORDER BY e, id; -- (1), (0)
SELECT id FROM t WHERE e = ?1 ORDER BY d, id; -- (1), (0)
SELECT id FROM t WHERE a = 1 AND b = 1 AND s > 'a' ORDER BY id
SELECT u.id, t.id FROM t u LEFT JOIN t ON t.s = u.s AND t.n = u.n AND t.id < ?1 ORDER BY 1, 2 LIMIT 9; -- (3), (30), (4)

-- patterns
CREATE TABLE t (id INTEGER PRIMARY KEY, s TEXT)
CREATE INDEX t_s ON t (s)
CREATE INDEX t_c ON t (s COLLATE NOCASE DESC)
ROWS t (id,s) i, CASE i % 20 WHEN 0 THEN x'6162' WHEN 1 THEN char(97, 0, 98) WHEN 2 THEN 'A' || char(0) WHEN 3 THEN 'éa' WHEN 4 THEN 'Éa' WHEN 5 THEN 12 WHEN 6 THEN 1.0 WHEN 7 THEN 'a%b' WHEN 8 THEN 'Z[' WHEN 9 THEN '@a' WHEN 10 THEN char(127, 97) WHEN 11 THEN 'ÿz' WHEN 13 THEN char(65535) WHEN 14 THEN '' WHEN 15 THEN 'ab ' WHEN 17 THEN 'aB' WHEN 18 THEN '£1' END
SELECT id FROM t WHERE s LIKE ?1 ORDER BY id; -- ('a%'), ('%'), (NULL), (12), (1.0), (x'6162'), ('A'), (char(97, 0, 37)), ('é%'), ('z[%'), ('@%'), (char(127, 37)), ('ÿ%'), (char(65533)), ('')
SELECT id FROM t WHERE s GLOB ?1 ORDER BY s, id; -- ('a*'), ('[a]*'), (NULL), (12), (1.0), (x'6162'), ('a'), ('é*'), ('Z[[]'), ('ÿ*')
SELECT id FROM t WHERE s COLLATE RTRIM LIKE ?1 ESCAPE 'A' ORDER BY id; -- ('aA%b'), ('Aa%'), ('ab_'), ('A')
SELECT count(*) FROM t WHERE s LIKE ?1 ESCAPE '%'; -- ('a%%b'), ('a%b')
SELECT count(*) FROM t u JOIN t ON t.s LIKE u.s || '%' WHERE u.id < 21
SELECT id FROM t ORDER BY s COLLATE NOCASE, s COLLATE RTRIM DESC, id LIMIT 9 OFFSET 7
SELECT id FROM t ORDER BY s COLLATE RTRIM, s COLLATE NOCASE DESC, id LIMIT 30

-- keys that are not the rowid
CREATE TABLE t (k TEXT PRIMARY KEY, g INTEGER, x INTEGER, s TEXT)
CREATE TABLE w (k TEXT COLLATE NOCASE, g INTEGER, x INTEGER, s TEXT, PRIMARY KEY (k DESC)) WITHOUT ROWID
CREATE INDEX t_g ON t (g)
CREATE INDEX t_x ON t (x)
CREATE INDEX w_g ON w (g, x DESC)
ROWS t (k,g,x,s) 'k' || i, i % 5, i * 7 % 31, char(97 + i % 3)
ROWS w (k,g,x,s) 'K' || i, i % 5, i * 7 % 31, char(97 + i % 3)
THEN INSERT INTO t VALUES (NULL, 1, 3, 'a'), (NULL, 1, 3, 'a'), (NULL, 2, 3, 'b')
THEN REPLACE INTO t SELECT k, g, x, s FROM t WHERE g = 1 AND k NOT NULL
THEN REPLACE INTO t SELECT k, g + 1, x, 'a' FROM t WHERE x < 9 AND k NOT NULL
THEN REPLACE INTO w SELECT lower(k), g, x, 'a' FROM w WHERE x < 9
THEN UPDATE t SET rowid = -rowid, s = 'b' WHERE x = 3
THEN UPDATE OR REPLACE t SET k = 'k1' WHERE k = 'k2'
THEN UPDATE t SET k = NULL WHERE g = 2
SELECT k, x FROM t WHERE (g = ?1 OR x = ?2) AND s <> 'c' ORDER BY x, k LIMIT 9; -- (1, 3), (2, 7)
SELECT k, g FROM t WHERE s = 'a' ORDER BY g, k LIMIT 5 OFFSET ?1; -- (0), (8), (300)
SELECT DISTINCT k FROM t ORDER BY k LIMIT 4
SELECT k, count(*) FROM t GROUP BY k ORDER BY k LIMIT 4
SELECT g, count(*), sum(x) FROM t WHERE s > ?1 GROUP BY g ORDER BY g; -- (''), ('a')
SELECT t.k, w.k FROM t LEFT JOIN w ON w.k = t.k ORDER BY w.x, w.k, t.k LIMIT 9
SELECT t.k, w.k FROM w LEFT JOIN t ON t.g = w.x ORDER BY t.x DESC, t.k, w.k LIMIT 9
SELECT k FROM w WHERE (g = ?1 OR k = ?2) AND s <> 'c' ORDER BY x, k LIMIT 9; -- (1, 'k1'), (2, 'K5')
SELECT k FROM w WHERE k LIKE 'k1%' ORDER BY g, k LIMIT 3 OFFSET 2
SELECT w.k, count(t.x) FROM w LEFT JOIN t ON t.g = w.g GROUP BY w.k ORDER BY w.k LIMIT 3

-- errors in the data that a query keeps clear of
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, ok INTEGER, doc TEXT, big INTEGER)
CREATE INDEX t_g ON t (g, ok)
ROWS t (id,g,ok,doc,big) i, i % 5, i % 2, iif(i % 3, json_object('a', i % 4), '{'), iif(i % 2, 9223372036854775807, -9223372036854775808)
SELECT id FROM t WHERE json_valid(doc) AND doc ->> 'a' = ?1 ORDER BY id LIMIT 3; -- (1), (2)
SELECT id FROM t WHERE json_valid(doc) ORDER BY doc ->> 'a', id LIMIT 3 OFFSET 2
SELECT id FROM t WHERE json_valid(doc) AND (g = ?1 OR id = 4) AND doc ->> 'a' > 0 ORDER BY id; -- (1), (2)
SELECT id FROM t WHERE json_valid(doc) AND json_object('g', g) <> ?1 ORDER BY doc ->> 'a', id LIMIT 3; -- (''), ('{"g":1}')
SELECT id FROM t WHERE json_object('v', json_valid(doc)) = '{"v":1}' ORDER BY doc ->> 'a', id LIMIT 3
SELECT doc ->> 'a', count(*) FROM t WHERE json_valid(doc) GROUP BY 1 ORDER BY 1
SELECT g, sum(doc ->> 'a') FILTER (WHERE json_valid(doc)) FROM t GROUP BY g ORDER BY g
SELECT DISTINCT g FROM t WHERE json_valid(doc) AND doc ->> 'a' = ?1 ORDER BY g; -- (1), (2)
SELECT max(doc ->> 'a'), min(doc ->> 'a') FROM t WHERE json_valid(doc)
SELECT max(doc ->> 'a') FILTER (WHERE json_valid(doc)), min(g) FROM t
SELECT id FROM t WHERE big > 0 AND abs(big) > ?1 AND g > (SELECT min(ok) FROM t) ORDER BY id LIMIT 3; -- (1), (2)
SELECT t.id, u.id FROM t JOIN t u ON json_valid(t.doc) AND u.id = t.doc ->> 'a' ORDER BY 1, 2 LIMIT 5
SELECT t.id, u.id FROM t LEFT JOIN t u ON u.id = iif(json_valid(t.doc), t.doc ->> 'a', NULL) ORDER BY u.g, 1, 2 LIMIT 5
SELECT id FROM t WHERE g = ?1 AND (NOT json_valid(doc) OR doc ->> 'a' = 1) ORDER BY id; -- (1), (2)
SELECT id FROM t WHERE ?1 IS NULL OR g = ?1 ->> 'a' ORDER BY id LIMIT 3; -- (NULL), ('{"a":1}')
SELECT count(*) FROM t WHERE json_valid(?1) AND g = ?1 ->> 'a'; -- ('{"a":1}'), ('{"a":2}')

-- generated columns
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, x INTEGER, doc TEXT, r REAL AS (x / 2), s TEXT AS (x % 12) COLLATE NOCASE, j AS (json_array(g)), d INTEGER AS (x * 2) STORED)
CREATE INDEX t_r ON t (r, s)
CREATE INDEX t_s ON t (s) WHERE d > 4
CREATE INDEX t_g ON t (g)
ROWS t (id,g,x,doc) i, i % 5, i * 7 % 31, json_object('a', i % 4)
THEN UPDATE t SET x = x + 1 WHERE g = 1
SELECT r, count(*), sum(d), sum(r) FROM t GROUP BY r ORDER BY r LIMIT 4
SELECT id, s FROM t WHERE s LIKE '1%' AND d > ?1 ORDER BY id; -- (5), (0)
SELECT DISTINCT r FROM t WHERE r > ?1 ORDER BY r DESC LIMIT 3; -- (1), ('2')
SELECT id FROM t WHERE j ->> 0 = ?1 ORDER BY s, id LIMIT 3; -- (1), (2)

-- a generated column that fails in rows that no view has
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, x INTEGER, doc TEXT)
CREATE INDEX t_g ON t (g)
CREATE INDEX t_x ON t (x)
INSERT INTO t WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 200) SELECT -i, 9, 40, '{' FROM n
ALTER TABLE t ADD a AS (doc ->> 'a')
ROWS t (id,g,x,doc) i, i % 5, i * 7 % 31, json_object('a', i % 4)
SELECT id FROM t WHERE id > 0 AND x < 35 AND a = ?1 ORDER BY x, id LIMIT 3; -- (1), (2)
SELECT t.id, u.id FROM t LEFT JOIN t u ON u.g = t.a WHERE t.g = ?1 ORDER BY 1, 2 LIMIT 3; -- (1), (2)

-- odd statistics
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, x INTEGER, y INTEGER)
CREATE INDEX t_g ON t (g, x)
CREATE INDEX t_x ON t (x)
CREATE INDEX t_y ON t (y)
ROWS t (id,g,x,y) iif(i % 2, i - 9223372036854775807, 9223372036854775807 - i), i % 5, i * 7 % 31, i % 9
ANALYZE
UPDATE sqlite_stat1 SET stat = CASE idx WHEN 't_g' THEN '100 0 9223372036854775807 unordered' WHEN 't_x' THEN x'ff00' ELSE 1000 END
INSERT INTO sqlite_stat1 VALUES ('t', NULL, NULL), (NULL, 't_y', -1), ('t', 't_y', '1000 1e999 sz=0')
SELECT t.id, u.id FROM t JOIN t u ON u.g = t.y AND u.x = t.x WHERE t.g = ?1 ORDER BY 1, 2 LIMIT 3; -- (1), (2)
SELECT g, x, count(*) FROM t WHERE y > 1 GROUP BY g, x ORDER BY g, x LIMIT 3
SELECT id FROM t WHERE x IN (SELECT y FROM t WHERE g = 1) ORDER BY y, id LIMIT 3 OFFSET 2

-- constants that become arguments
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, x INTEGER, s TEXT)
CREATE INDEX t_x ON t (x) WHERE g = 4
CREATE UNIQUE INDEX t_s ON t (s) WHERE id = 5
ROWS t (id,g,x,s) i, i % 7, i * 7 % 31, char(97 + i % 3)
SELECT id FROM t WHERE g = 1 ORDER BY x, id LIMIT 2
SELECT id FROM t WHERE g = 2 ORDER BY x, id LIMIT 2
SELECT id FROM t WHERE g = 3 ORDER BY x, id LIMIT 2
SELECT id FROM t WHERE g = 4 ORDER BY x, id LIMIT 2
SELECT id FROM t WHERE g = 5 ORDER BY x, id LIMIT 2
SELECT id FROM t WHERE g = '4' ORDER BY x, id LIMIT 2
SELECT id FROM t WHERE g IN (?1, ?2) ORDER BY x, id LIMIT 2; -- (4, 4), (4, 5), (NULL, 4)
SELECT u.id, t.id FROM t u JOIN t ON t.g = u.g AND t.x > u.x WHERE u.g = ?1 ORDER BY 1, 2 LIMIT 4; -- (4), (3)
SELECT DISTINCT x FROM t WHERE g IS ?1 ORDER BY x LIMIT 4; -- (4), (3), (NULL)

-- arguments in odd places
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, x INTEGER, s TEXT)
CREATE INDEX t_g ON t (g, x)
CREATE INDEX t_x ON t (x)
ROWS t (id,g,x,s) i, nullif(i % 7, 6), i * 7 % 31, char(97 + i % 3)
SELECT t.id, u.id FROM t JOIN t u ON u.g = t.x ORDER BY t.g, u.x % ?1, 1, 2 LIMIT 4 OFFSET 1; -- (4), (3)
SELECT t.id, u.id FROM t LEFT JOIN t u ON u.id = t.x + ?2 ORDER BY u.x % ?1 DESC, 1, 2 LIMIT 4; -- (4, 0), (3, 20)
SELECT t.id, u.id FROM t JOIN t u ON u.g = t.g WHERE t.x IN (1, 7) ORDER BY u.x % ?1, u.id, t.id LIMIT ?2; -- (4, 2), (3, 5)
SELECT g, count(*) FILTER (WHERE s > ?1), sum(x * ?2) FROM t GROUP BY g ORDER BY g % ?2, g LIMIT 3; -- ('a', 2), ('b', 3), (NULL, 0.5)
SELECT x % ?1, count(*), ?2 FROM t WHERE s <> ?2 GROUP BY 1, 3 ORDER BY 1 LIMIT 3; -- (2, 'a'), (3, 1)
SELECT g, ?1 FROM t GROUP BY ?1, g ORDER BY g LIMIT 3; -- (1), ('a')
SELECT g, 'k' FROM t GROUP BY 2, 1 ORDER BY 2, 1 LIMIT 3
SELECT DISTINCT g, ?1 FROM t ORDER BY 1 DESC LIMIT 3; -- (1), (1.0)
SELECT max(x % ?1), min(x), count(DISTINCT x / ?1) FROM t WHERE s = ?2; -- (4, 'a'), (9, 'b')
SELECT id FROM t WHERE x * ?1 > (SELECT avg(x) + ?2 FROM t) AND s <> 'a' ORDER BY x % ?2, id LIMIT 3; -- (1, 2), (-1, -20), (NULL, 1)
SELECT id FROM t WHERE x > (SELECT x FROM t WHERE id = ?1) ORDER BY s = ?2, id LIMIT 3 OFFSET 1; -- (1, 'a'), (2, 'b'), (0, 'c')
SELECT t.g, sum(u.x * ?1), count(*) FROM t JOIN t u ON u.g = t.g AND u.s > ?2 GROUP BY t.g ORDER BY 1; -- (1, 'a'), (2, '')
SELECT t.id, (SELECT u.id FROM t u JOIN t v ON v.g = u.g WHERE v.id = t.x ORDER BY u.x % ?1, u.id LIMIT 1 OFFSET 1) FROM t ORDER BY 1 LIMIT 5; -- (4), (3)
SELECT * FROM (SELECT id, s FROM t WHERE (g = 1 OR x = ?1) AND s < ?2 ORDER BY x, id LIMIT 5) ORDER BY s = ?2, id DESC LIMIT 2; -- (7, 'c'), (14, 'b')
SELECT x % ?1 FROM t WHERE s = ?2 UNION SELECT g FROM t WHERE g > ?1 ORDER BY 1 DESC LIMIT 3 OFFSET 1; -- (4, 'a'), (3, 'b')
SELECT t.id FROM t LEFT JOIN t u ON (?1 OR u.g = t.x) AND u.id < 3 WHERE ?2 OR u.id IS NULL ORDER BY 1 LIMIT 5; -- (0, 0), (1, 1), (NULL, 'a'), (1, 0)
SELECT id FROM t WHERE NOT (?1 = 1 AND g > 2) AND coalesce(?2, s) = s AND iif(?1, x, s) > '1' ORDER BY id LIMIT 5; -- (1, NULL), (NULL, 'a'), (0, 1)
SELECT id FROM t WHERE iif(?1, x, s) = ?2 ORDER BY iif(?1, s COLLATE NOCASE, x), id LIMIT 5; -- (1, '7'), (1, 7), (0, 'a')
