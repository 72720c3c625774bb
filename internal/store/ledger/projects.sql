-- Version 2 adds each attempt's project. The columns are worked out from the report, so a daemon of version 1 that is still running can go on adding rows.
ALTER TABLE attempts ADD COLUMN project TEXT AS (coalesce(report ->> 'project', ''));
ALTER TABLE attempts ADD COLUMN project_task TEXT AS (json_array(task, iif(task = '', '', project)));

-- A task's key becomes its id and its project. It takes two steps, since a new key could equal an old one that is yet to change.
UPDATE hours SET dimension = 'task of version 1' WHERE dimension = 'task';
UPDATE hours SET dimension = 'task', key = json_array(key, '') WHERE dimension = 'task of version 1';
INSERT INTO hours
SELECT 'project', '', started, sum(attempts), sum(unpriced), sum(input), sum(output), sum(cache_read), sum(cache_write), sum(thinking), sum(total), sum(cost)
FROM hours WHERE dimension = 'agent' GROUP BY started;

-- A ledger that version 1 wrote has an older trigger of this name. A new one has none yet.
DROP TRIGGER IF EXISTS sum_hours;
CREATE TRIGGER sum_hours AFTER INSERT ON attempts BEGIN
  INSERT INTO hours
  SELECT dimension, key, new.started - new.started % 3600000, 1, new.cost IS NULL,
    new.input, new.output, new.cache_read, new.cache_write, new.thinking, new.total, new.cost
  FROM (SELECT 'agent' AS dimension, new.agent AS key UNION ALL SELECT 'model', new.model
    UNION ALL SELECT 'session', new.session UNION ALL SELECT 'task', new.project_task UNION ALL SELECT 'project', new.project)
  WHERE true
  ON CONFLICT DO UPDATE SET
    attempts = attempts + 1,
    unpriced = unpriced + excluded.unpriced,
    input = coalesce(input + excluded.input, input, excluded.input),
    output = coalesce(output + excluded.output, output, excluded.output),
    cache_read = coalesce(cache_read + excluded.cache_read, cache_read, excluded.cache_read),
    cache_write = coalesce(cache_write + excluded.cache_write, cache_write, excluded.cache_write),
    thinking = coalesce(thinking + excluded.thinking, thinking, excluded.thinking),
    total = coalesce(total + excluded.total, total, excluded.total),
    cost = coalesce(cost + excluded.cost, cost, excluded.cost);
END;

PRAGMA user_version = 2;
