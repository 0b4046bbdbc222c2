-- Keys that are equal under their collation, and change only in spelling.
CREATE TABLE t (k TEXT COLLATE RTRIM PRIMARY KEY, v INT) WITHOUT ROWID;
CREATE TABLE u (k TEXT, v INT, PRIMARY KEY (k COLLATE NOCASE DESC)) WITHOUT ROWID;
CREATE VIEW a AS SELECT k, v FROM t ORDER BY k;
CREATE VIEW b AS SELECT t.k, u.k AS j FROM t JOIN u ON t.k = u.k;
CREATE VIEW c AS SELECT t.k, u.k AS j FROM t JOIN u ON u.k = t.k;
CREATE VIEW d AS SELECT k, v FROM u ORDER BY k LIMIT 2;
INSERT INTO t VALUES ('a', 1), ('b  ', 2), ('', 3);
INSERT INTO u VALUES ('a ', 1), ('B', 2), ('c', 3);
UPDATE t SET k = 'a ' WHERE k = 'a';
UPDATE u SET k = 'b' WHERE k = 'B';
REPLACE INTO u VALUES ('C', 9);
REPLACE INTO t VALUES ('  ', 9);
