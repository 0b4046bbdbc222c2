-- +goose Up
CREATE TABLE projects_next (id INTEGER PRIMARY KEY, name TEXT NOT NULL CHECK (name <> ''));
INSERT INTO projects_next SELECT id, upper(name) FROM projects;
DROP TABLE projects;
ALTER TABLE projects_next RENAME TO projects;
