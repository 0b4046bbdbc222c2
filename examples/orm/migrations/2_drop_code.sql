-- +goose Up
DROP INDEX projects_code;
ALTER TABLE projects DROP COLUMN code;
INSERT INTO projects VALUES (2, 'app');
