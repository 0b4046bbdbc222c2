-- Rows swap unique values and keys in one transaction, in tables whose primary key is not the rowid.
CREATE TABLE seat (code TEXT PRIMARY KEY, holder INTEGER UNIQUE CHECK (holder <> 0));
CREATE TABLE tag (name TEXT COLLATE NOCASE PRIMARY KEY, uses INTEGER) WITHOUT ROWID;
INSERT INTO seat VALUES ('a', 1), ('b', 2), (NULL, 3), (NULL, 4);
INSERT INTO tag VALUES ('go', 1), ('sql', 2);
CREATE VIEW seats AS SELECT rowid AS r, code, holder FROM seat ORDER BY holder;
CREATE VIEW tags AS SELECT name, uses FROM tag ORDER BY name;
BEGIN;
UPDATE seat SET holder = -1 WHERE code = 'a';
UPDATE seat SET holder = 1 WHERE code = 'b';
UPDATE seat SET holder = 2 WHERE code = 'a';
COMMIT;
DELETE FROM seat WHERE holder = 3;
UPDATE tag SET name = 'GO' WHERE name = 'go';
REPLACE INTO tag VALUES ('Sql', 3);
DELETE FROM tag WHERE name = 'go';
