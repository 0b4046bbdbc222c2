-- An item of json_each stays JSON through a subquery that SQLite merges, and an aggregate does not beside a window.
CREATE TABLE t (id INTEGER PRIMARY KEY, g INTEGER, j TEXT);
INSERT INTO t VALUES (1, 1, '[{"a":1}]');
CREATE VIEW merged AS WITH e AS (SELECT value AS v FROM t, json_each(j)) SELECT json_group_array(v) || '' AS x FROM e;
CREATE VIEW kept AS WITH e AS MATERIALIZED (SELECT value AS v FROM t, json_each(j)) SELECT json_group_array(v) || '' AS x FROM e;
CREATE VIEW ranked AS SELECT json_object('ids', json_group_array(id), 'r', rank() OVER w) || '' AS x FROM t GROUP BY g
  WINDOW w AS (ORDER BY g), w AS (ORDER BY g DESC);
CREATE VIEW numbered AS SELECT json_array(value) || '' AS x, row_number() OVER (ORDER BY t.id, key) AS n FROM t, json_each(j);
INSERT INTO t VALUES (2, 2, '[[2], 3]');
