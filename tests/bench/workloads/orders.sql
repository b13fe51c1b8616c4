-- Fills two tables in memory, then joins, sorts and rewrites them.
CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE);
CREATE TABLE purchase(customer INTEGER, note TEXT, cents INTEGER);
WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n LIMIT 20000)
INSERT INTO customer SELECT i, 'name-' || hex(i * 7919) FROM n;
INSERT INTO purchase
SELECT a.id, printf('%s bought %d', a.name, b.id), a.id * b.id % 9973
FROM customer a, customer b WHERE b.id <= 8;
CREATE INDEX by_customer ON purchase(customer);
UPDATE purchase SET note = replace(upper(note), 'BOUGHT', 'returned') WHERE cents % 2;
SELECT max(length(notes)) FROM (
  SELECT group_concat(note) AS notes FROM customer JOIN purchase ON customer = id GROUP BY name);
