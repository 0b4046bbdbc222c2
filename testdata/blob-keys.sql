-- Blobs as keys, empty and with zero bytes.
CREATE TABLE t (k BLOB PRIMARY KEY, v) WITHOUT ROWID;
CREATE VIEW a AS SELECT k, v, length(k), hex(v) FROM t ORDER BY k DESC LIMIT 3;
CREATE VIEW b AS SELECT min(v), max(v), count(DISTINCT v) FROM t;
CREATE VIEW c AS SELECT k FROM t WHERE k > x'00' AND k < x'ff00' ORDER BY k;
INSERT INTO t VALUES (x'', x''), (x'00', ''), (x'0000', 0), (x'ff', x'ff'), ('a', 'a' || char(0) || 'b');
INSERT INTO t VALUES (x'61', zeroblob(2));
DELETE FROM t WHERE k = x'ff';
UPDATE t SET v = x'' WHERE k = x'00';
DELETE FROM t WHERE k = x'';
