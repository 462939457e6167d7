-- Records what each run of an agent writes, for evalcol's state_diff. Needs PostgreSQL 14 or later. Safe to run again.
--
--   SELECT evalcol_watch('refunds');                    -- once for each table
--   SELECT set_config('evalcol.trace_id', $1, true);    -- first in each transaction that the agent's tools make
--
-- A write with no trace id is not recorded.

CREATE TABLE IF NOT EXISTS evalcol_audit (
  id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  trace_id    text NOT NULL,
  table_name  text NOT NULL,
  key_columns jsonb NOT NULL,
  old_row     jsonb,
  new_row     jsonb,
  written_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX IF NOT EXISTS evalcol_audit_by_trace ON evalcol_audit (trace_id, id);

-- The trigger function runs as its owner, so the agent's role needs no access to the audit table and cannot edit it.
DO $install$ BEGIN EXECUTE format($create$
  CREATE OR REPLACE FUNCTION evalcol_record() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
  SET search_path = %I, pg_temp SET timezone = 'UTC' SET bytea_output = 'hex' AS $body$
  DECLARE
    trace text := lower(nullif(current_setting('evalcol.trace_id', true), ''));
    entity text;
  BEGIN
    IF trace IS NULL THEN
      RETURN NULL;
    END IF;
    SELECT CASE nspname WHEN 'public' THEN relname::text ELSE nspname || '.' || relname END INTO entity
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = coalesce(pg_partition_root(TG_RELID), TG_RELID);
    IF TG_OP = 'TRUNCATE' THEN
      EXECUTE 'INSERT INTO evalcol_audit (trace_id, table_name, key_columns, old_row)
               SELECT $1, $2, $3, to_jsonb(gone.*) FROM ONLY ' || TG_RELID::regclass || ' AS gone'
      USING trace, entity, TG_ARGV[0]::jsonb;
    ELSE
      INSERT INTO evalcol_audit (trace_id, table_name, key_columns, old_row, new_row)
      VALUES (trace, entity, TG_ARGV[0]::jsonb, to_jsonb(OLD), to_jsonb(NEW));
    END IF;
    RETURN NULL;
  END $body$
$create$, current_schema()); END $install$;
REVOKE EXECUTE ON FUNCTION evalcol_record() FROM PUBLIC;

-- Starts recording the writes to a table.
-- For a table with no primary key, name columns that are unique together: evalcol_watch('tags', '{order_id,tag}').
-- Call evalcol_watch again after adding a partition or changing a key.
CREATE OR REPLACE FUNCTION evalcol_watch(target regclass, key_columns text[] DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  part regclass;
  keys jsonb := to_jsonb(coalesce(key_columns, array(
    SELECT attname::text FROM pg_index
    JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
    WHERE indrelid = target AND indisprimary
  )));
BEGIN
  IF keys = '[]' THEN
    RAISE WARNING '% has no primary key, so a run that writes to it will be skipped. Name its key columns', target;
  END IF;
  EXECUTE format('CREATE OR REPLACE TRIGGER evalcol_audit AFTER INSERT OR UPDATE OR DELETE ON %s
                  FOR EACH ROW EXECUTE FUNCTION evalcol_record(%L)', target, keys);
  FOR part IN SELECT target UNION SELECT relid FROM pg_partition_tree(target) LOOP
    EXECUTE format('CREATE OR REPLACE TRIGGER evalcol_audit_truncate BEFORE TRUNCATE ON %s
                    FOR EACH STATEMENT EXECUTE FUNCTION evalcol_record(%L)', part, keys);
  END LOOP;
END $$;
