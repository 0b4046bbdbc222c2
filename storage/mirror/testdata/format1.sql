-- A follower's file as the first release wrote it.
CREATE TABLE _freshet_followed (name TEXT COLLATE NOCASE, view INTEGER);
INSERT INTO "_freshet_followed" VALUES('note',0);
INSERT INTO "_freshet_followed" VALUES('titles',1);
CREATE TABLE _freshet_follower (format INTEGER, mark TEXT, outline TEXT, applying INTEGER);
INSERT INTO "_freshet_follower" VALUES(1,'{"source":"2175392155939152711","epoch":"QOJOYB4ND5HANKHTAQ3EJGVYRN","seq":4,"position":"1:1e308ba3ddeca347:3:-1814221b1b466a75:11","time":"2027-01-02T14:52:13.946812969Z"}','CREATE TRIGGER "_freshet_follow_delete_note" BEFORE delete ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, ''table "note": the table follows a primary database: write to the primary''); END;CREATE TRIGGER "_freshet_follow_insert_note" BEFORE insert ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, ''table "note": the table follows a primary database: write to the primary''); END;CREATE TRIGGER "_freshet_follow_update_note" BEFORE update ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, ''table "note": the table follows a primary database: write to the primary''); END;CREATE TABLE "note" ("id" "INTEGER" NOT NULL, "title" "TEXT", "body", PRIMARY KEY ("id" COLLATE "BINARY"), UNIQUE ("title" COLLATE "BINARY"));CREATE VIEW titles AS SELECT title FROM note',0);
CREATE TABLE "note" ("id" "INTEGER" NOT NULL, "title" "TEXT", "body", PRIMARY KEY ("id" COLLATE "BINARY"), UNIQUE ("title" COLLATE "BINARY"));
INSERT INTO "note" VALUES(1,'note 1','text');
CREATE VIEW titles AS SELECT title FROM note;
CREATE TRIGGER "_freshet_follow_insert_note" BEFORE insert ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, 'table "note": the table follows a primary database: write to the primary'); END;
CREATE TRIGGER "_freshet_follow_update_note" BEFORE update ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, 'table "note": the table follows a primary database: write to the primary'); END;
CREATE TRIGGER "_freshet_follow_delete_note" BEFORE delete ON "note"
				WHEN (SELECT applying FROM _freshet_follower) IS NOT 1 BEGIN SELECT RAISE(ABORT, 'table "note": the table follows a primary database: write to the primary'); END;
