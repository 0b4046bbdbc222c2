-- A PARTITION BY term that is the same for all rows changes, in the transaction that deletes one of them.
CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);
CREATE TABLE setting (n INTEGER);
INSERT INTO setting VALUES (1);
INSERT INTO t VALUES (1, 10), (2, 20), (3, 30), (4, 40);
CREATE VIEW total AS SELECT sum(place) AS places, count(*) AS n FROM (
	SELECT row_number() OVER (PARTITION BY (SELECT n FROM setting) ORDER BY id) AS place FROM t);
CREATE VIEW lagged AS SELECT id, previous FROM (
	SELECT id, lag(n) OVER (PARTITION BY (SELECT n FROM setting) ORDER BY id) AS previous FROM t) ORDER BY previous, id;
CREATE VIEW grouped AS SELECT place % 2 AS odd, sum(running) AS total FROM (
	SELECT row_number() OVER w AS place, sum(n) OVER w AS running FROM t WINDOW w AS (PARTITION BY (SELECT n FROM setting) ORDER BY id))
	GROUP BY 1 ORDER BY 1;
BEGIN; UPDATE setting SET n = 2; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (5, 50); COMMIT;
BEGIN; DELETE FROM t WHERE id = 1; UPDATE setting SET n = 3; INSERT INTO t VALUES (2, 5); COMMIT;
BEGIN; DELETE FROM t WHERE id = 3; UPDATE setting SET n = NULL; UPDATE t SET n = n + 1; COMMIT;
