BEGIN TRANSACTION;
CREATE TABLE _freshet_followed (name TEXT COLLATE NOCASE, view INTEGER);
INSERT INTO "_freshet_followed" VALUES('note',0);
CREATE TABLE _freshet_follower (format INTEGER, mark TEXT, outline TEXT, applying INTEGER);
INSERT INTO "_freshet_follower" VALUES(1,'{"source":"4842994010446117825","epoch":"YVSJDSP3DVOR4SBWIIOKT6ALBM","seq":6,"position":"1:4335c564a9fc3bc1:3:-1c9f7b5c7827e194:8","time":"2027-01-02T15:35:02.964714481Z"}','CREATE TRIGGER "_freshet_follow_delete_note" BEFORE delete ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, ''table "note": the table follows a primary database: write to the primary''); END;CREATE TRIGGER "_freshet_follow_insert_note" BEFORE insert ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, ''table "note": the table follows a primary database: write to the primary''); END;CREATE TRIGGER "_freshet_follow_update_note" BEFORE update ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, ''table "note": the table follows a primary database: write to the primary''); END;CREATE TABLE "note" ("id" "INTEGER" NOT NULL, "body", PRIMARY KEY ("id" COLLATE "BINARY"))',0);
CREATE TABLE "note" ("id" "INTEGER" NOT NULL, "body", PRIMARY KEY ("id" COLLATE "BINARY"));
INSERT INTO "note" VALUES(1,'one');
INSERT INTO "note" VALUES(2,'two');
INSERT INTO "note" VALUES(3,'three');
CREATE TRIGGER "_freshet_follow_insert_note" BEFORE insert ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, 'table "note": the table follows a primary database: write to the primary'); END;
CREATE TRIGGER "_freshet_follow_update_note" BEFORE update ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, 'table "note": the table follows a primary database: write to the primary'); END;
CREATE TRIGGER "_freshet_follow_delete_note" BEFORE delete ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, 'table "note": the table follows a primary database: write to the primary'); END;
COMMIT;
PRAGMA schema_version = 6;
