-- Creates the replication slot "starsink", and prints every row that exists at that moment as a wal2json insert.
-- Run it with psql on a replication connection; docs/feeding.md has the command.
\set ON_ERROR_STOP on

-- A policy that would hide rows from this account now causes an error. The slot's changes are never filtered.
SET row_security = off;

DO $$ BEGIN
  IF EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = 'starsink') THEN
    RAISE 'replication slot "starsink" already exists' USING HINT = 'Drop it to start over.';
  END IF;
END $$;

-- The slot is temporary until the export is complete, so a failure leaves none behind to fill the disk with WAL.
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
CREATE_REPLICATION_SLOT starsink_snapshot TEMPORARY LOGICAL wal2json USE_SNAPSHOT \g /dev/null

-- Builds one query for each table, which \gexec then runs. The queries format values the same way as wal2json.
WITH columns AS (
  SELECT a.attrelid, a.attnum, a.attname, format_type(a.atttypid, a.atttypmod) AS type,
         a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]) AS in_key,
         CASE WHEN a.atttypid = ANY ('{int2,int4,int8,oid,float4,float8,numeric,bool}'::regtype[])
                THEN quote_ident(a.attname)
              WHEN a.atttypid = 'bytea'::regtype THEN format('encode(%I, ''hex'')', a.attname)
              ELSE format('CASE WHEN num_nulls(%1$I) = 0 THEN concat(%1$I) END', a.attname) END AS value
  FROM pg_attribute a LEFT JOIN pg_index i ON i.indrelid = a.attrelid AND i.indisprimary
  WHERE a.attnum > 0 AND NOT a.attisdropped
)
SELECT format(
  'SELECT json_build_object(''action'', ''I'', ''schema'', %1$L, ''table'', %2$L, ''columns'', ARRAY[%3$s], '
  '''pk'', %4$L::jsonb) FROM ONLY %1$I.%2$I',
  n.nspname, t.relname,
  string_agg(format('json_build_object(''name'', %L, ''type'', %L, ''value'', %s)', c.attname, c.type, c.value),
             ', ' ORDER BY c.attnum),
  coalesce(jsonb_agg(jsonb_build_object('name', c.attname, 'type', c.type) ORDER BY c.attnum) FILTER (WHERE c.in_key),
           '[]'))
FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace JOIN columns c ON c.attrelid = t.oid
WHERE t.relkind = 'r' AND t.relpersistence = 'p' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
GROUP BY n.nspname, t.relname
\set FETCH_COUNT 10000
\gexec

COMMIT;
\unset FETCH_COUNT
SELECT FROM pg_copy_logical_replication_slot('starsink_snapshot', 'starsink', false) \g /dev/null
