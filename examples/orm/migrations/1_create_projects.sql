-- +goose Up
CREATE TABLE projects (id INTEGER PRIMARY KEY, name TEXT NOT NULL, code TEXT);
CREATE UNIQUE INDEX projects_code ON projects (code);
INSERT INTO projects VALUES (1, 'website', 'WEB');
