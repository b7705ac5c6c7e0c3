CREATE INDEX IF NOT EXISTS @checkpoint_by_identity ON @checkpoint (identity);
CREATE TABLE IF NOT EXISTS @finished (
    step_key {KEY},
    parent_key BIGINT,
    skipped_count BIGINT NOT NULL,
    last_checkpoint TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS @finished_by_parent ON @finished (parent_key) WHERE parent_key IS NOT NULL;
ALTER TABLE @checkpoint ADD COLUMN ignored TEXT;
