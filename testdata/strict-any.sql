-- An ANY column of a STRICT table converts nothing, and elsewhere is NUMERIC.
CREATE TABLE s (id INTEGER PRIMARY KEY, x ANY, r REAL) STRICT;
CREATE TABLE l (id INTEGER PRIMARY KEY, x ANY);
CREATE VIEW a AS SELECT id, x, typeof(x), r FROM s WHERE x = '1' OR x = 2;
CREATE VIEW b AS SELECT s.id, l.id AS j FROM s JOIN l ON s.x = l.x;
CREATE VIEW c AS SELECT id FROM s WHERE x IN (SELECT x FROM l);
INSERT INTO s VALUES (1, '1', 1), (2, 1, 2), (3, '2', 3), (4, 2.0, 4), (5, x'31', 5);
INSERT INTO l VALUES (1, '1'), (2, '2.0');
UPDATE s SET x = '1' WHERE id = 2;
