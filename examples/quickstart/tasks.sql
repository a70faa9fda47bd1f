CREATE TABLE tasks (id serial PRIMARY KEY, queue text NOT NULL, state text NOT NULL);

INSERT INTO tasks (queue, state)
SELECT queue, state
FROM (VALUES ('mail', 'pending', 371), ('mail', 'done', 1200), ('video', 'pending', 12)) AS counts (queue, state, total),
  generate_series(1, total);
