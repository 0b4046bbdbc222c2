-- A dump of what commit 1496050 wrote, without the tables of change capture. It is never made again.
CREATE TABLE thing (id INTEGER PRIMARY KEY, v, doc TEXT);
INSERT INTO thing VALUES (1, X'00FF', '{"$text":"00"}');
INSERT INTO thing VALUES (2, 9007199254740993, '{"a":{"$blob":"00"}}');
INSERT INTO thing VALUES (3, 8.0, '{"\u0000exact":{"v":{"text":"00"}}}');
INSERT INTO thing VALUES (4, -9e999, '[1.50,true]');
INSERT INTO thing VALUES (5, 3.33333333333333314829e-01, '{}');
INSERT INTO thing VALUES (6, CAST(x'61ff' AS TEXT), '[]');
INSERT INTO thing VALUES (7, NULL, '{"$blob":"00"}');
CREATE TABLE _freshet_format (part TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO _freshet_format VALUES ('leases', 1);
INSERT INTO _freshet_format VALUES ('records', 1);
INSERT INTO _freshet_format VALUES ('streams', 1);
INSERT INTO _freshet_format VALUES ('views', 1);
CREATE TABLE _freshet_record (
	owner TEXT NOT NULL, collection TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
	PRIMARY KEY (owner, collection, key)) WITHOUT ROWID;
INSERT INTO _freshet_record VALUES ('ann', 'settings', 'theme', '{"$blob": "00"}');
CREATE TABLE _freshet_stream (
	name TEXT PRIMARY KEY, source TEXT NOT NULL, head INTEGER NOT NULL, trimmed INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO _freshet_stream VALUES ('daily', 'schedule', 0, 0);
INSERT INTO _freshet_stream VALUES ('orders', 'application', 1, 0);
INSERT INTO _freshet_stream VALUES ('things', 'view', 7, 0);
CREATE TABLE _freshet_event (
	stream TEXT NOT NULL, seq INTEGER NOT NULL, time INTEGER NOT NULL, data TEXT NOT NULL,
	PRIMARY KEY (stream, seq)) WITHOUT ROWID;
INSERT INTO _freshet_event VALUES ('orders', 1, 1798899515780, '{"$blob": "00"}');
INSERT INTO _freshet_event VALUES ('things', 1, 1798899515786, '{"kind":"entered","new":{"id":1,"v":{"$blob":"00ff"},"doc":{"$text":"00"},"third":[0.33333333333333332]}}');
INSERT INTO _freshet_event VALUES ('things', 2, 1798899515786, '{"kind":"entered","new":{"id":2,"v":9007199254740993,"doc":{"a":{"$blob":"00"}},"third":[0.66666666666666663]}}');
INSERT INTO _freshet_event VALUES ('things', 3, 1798899515786, '{"kind":"entered","new":{"id":3,"v":8.0,"doc":{"\u0000exact":{"v":{"text":"00"}}},"third":[1.0]}}');
INSERT INTO _freshet_event VALUES ('things', 4, 1798899515786, '{"kind":"entered","new":{"id":4,"v":-9e999,"doc":[1.50,true],"third":[1.3333333333333333]}}');
INSERT INTO _freshet_event VALUES ('things', 5, 1798899515786, '{"kind":"entered","new":{"id":5,"v":0.3333333333333333,"doc":{},"third":[1.6666666666666667]}}');
INSERT INTO _freshet_event VALUES ('things', 6, 1798899515786, '{"kind":"entered","new":{"id":6,"v":"a�","doc":[],"third":[2.0]}}');
INSERT INTO _freshet_event VALUES ('things', 7, 1798899515786, '{"kind":"entered","new":{"id":7,"v":null,"doc":{"$blob":"00"},"third":[2.3333333333333335]}}');
CREATE TABLE _freshet_consumer (
	stream TEXT NOT NULL, name TEXT NOT NULL, seq INTEGER NOT NULL,
	attempts INTEGER NOT NULL DEFAULT 0, retry_at INTEGER NOT NULL DEFAULT 0, error TEXT NOT NULL DEFAULT '',
	PRIMARY KEY (stream, name)) WITHOUT ROWID;
INSERT INTO _freshet_consumer VALUES ('things', 'alerts', 7, 0, 0, '');
CREATE TABLE _freshet_dead_letter (
	stream TEXT NOT NULL, consumer TEXT NOT NULL, seq INTEGER NOT NULL, time INTEGER NOT NULL, data TEXT NOT NULL,
	attempts INTEGER NOT NULL, error TEXT NOT NULL, failed INTEGER NOT NULL, retry INTEGER NOT NULL DEFAULT 0,
	PRIMARY KEY (stream, consumer, seq)) WITHOUT ROWID;
INSERT INTO _freshet_dead_letter VALUES ('things', 'alerts', 1, 1798899515786, '{"kind":"entered","new":{"id":1,"v":{"$blob":"00ff"},"doc":{"$text":"00"},"third":[0.33333333333333332]}}', 1, 'no route', 1798899515790, 0);
CREATE INDEX _freshet_dead_letter_retry ON _freshet_dead_letter (stream, consumer, retry, seq);
CREATE TABLE _freshet_schedule (name TEXT PRIMARY KEY, spec TEXT NOT NULL, next INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO _freshet_schedule VALUES ('daily', 'cron @daily', 1798934400000);
CREATE TABLE _freshet_lease (name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO _freshet_lease VALUES ('consumer/things	alerts', 'GMNM5NRIJHT3J5PYGGJ7BDJI53', 1798899530784);
INSERT INTO _freshet_lease VALUES ('schedule/daily', '2GA7H3VNYAGJNQPW6ZMS2YHO7A', 1798899530782);
INSERT INTO _freshet_lease VALUES ('view/things', '7EWQLKIU5SNGGNH4XOSZB4YBLA', 1798899530785);
CREATE TABLE _freshet_view (
	name TEXT PRIMARY KEY, query TEXT NOT NULL, args TEXT NOT NULL, columns TEXT NOT NULL,
	row_count INTEGER NOT NULL, position TEXT NOT NULL, seq INTEGER NOT NULL, updated INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO _freshet_view VALUES ('things', 'SELECT id, v, json(doc) AS doc, json_array(id / 3.0) AS third FROM thing ORDER BY id', '[]', '["id","v","doc","third"]', 7, '1:0:0:0:12', 7, 1798899515786);
CREATE TABLE _freshet_view_record (
	owner TEXT NOT NULL, collection TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
	PRIMARY KEY (owner, collection, key)) WITHOUT ROWID;
INSERT INTO _freshet_view_record VALUES ('_freshet_view', 'things', '7fffffffffffffff-a1a30ad8631eb8a5', '{"id":1,"v":{"$blob":"00ff"},"doc":{"$text":"00"},"third":[0.33333333333333332]}');
INSERT INTO _freshet_view_record VALUES ('_freshet_view', 'things', '80000000ffffffff-471ccbaa36202f7e', '{"id":2,"v":9007199254740993,"doc":{"a":{"$blob":"00"}},"third":[0.66666666666666663]}');
INSERT INTO _freshet_view_record VALUES ('_freshet_view', 'things', '80000001ffffffff-acb75db13f69f945', '{"id":3,"v":8.0,"doc":{"\u0000exact":{"v":{"text":"00"}}},"third":[1.0]}');
INSERT INTO _freshet_view_record VALUES ('_freshet_view', 'things', '80000002ffffffff-06292dca238d9a9e', '{"id":4,"v":-9e999,"doc":[1.50,true],"third":[1.3333333333333333]}');
INSERT INTO _freshet_view_record VALUES ('_freshet_view', 'things', '80000003ffffffff-561ea8ffb0c7cc3a', '{"id":5,"v":0.3333333333333333,"doc":{},"third":[1.6666666666666667]}');
INSERT INTO _freshet_view_record VALUES ('_freshet_view', 'things', '80000004ffffffff-d5ce412382662bd9', '{"id":6,"v":"a�","doc":[],"third":[2.0]}');
INSERT INTO _freshet_view_record VALUES ('_freshet_view', 'things', '80000005ffffffff-eac4ef7584087e0d', '{"id":7,"v":null,"doc":{"$blob":"00"},"third":[2.3333333333333335]}');
