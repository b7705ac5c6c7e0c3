CREATE TABLE IF NOT EXISTS @version (version INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS @checkpoint (
    step_key {KEY},
    identity TEXT NOT NULL,
    parent_key BIGINT,
    execution_id BIGINT NOT NULL,
    owner BIGINT,
    sequence BIGINT NOT NULL DEFAULT 0,
    commits BIGINT NOT NULL DEFAULT 0,
    done BOOLEAN NOT NULL DEFAULT FALSE,
    read_count BIGINT NOT NULL DEFAULT 0,
    written_count BIGINT NOT NULL DEFAULT 0,
    filtered_count BIGINT NOT NULL DEFAULT 0,
    skipped_count BIGINT NOT NULL DEFAULT 0,
    read_micros BIGINT NOT NULL DEFAULT 0,
    process_micros BIGINT NOT NULL DEFAULT 0,
    write_micros BIGINT NOT NULL DEFAULT 0,
    progress DOUBLE PRECISION,
    reader TEXT,
    writer TEXT,
    state TEXT,
    fallback TEXT
);
CREATE INDEX IF NOT EXISTS @checkpoint_by_parent ON @checkpoint (parent_key) WHERE parent_key IS NOT NULL;
CREATE TABLE IF NOT EXISTS @skip (
    step_key BIGINT NOT NULL,
    record BIGINT NOT NULL,
    phase TEXT NOT NULL,
    source TEXT,
    line BIGINT,
    kind TEXT NOT NULL,
    error TEXT NOT NULL,
    original {BYTES},
    frame TEXT,
    PRIMARY KEY (step_key, record)
){CLUSTERED};
CREATE TABLE IF NOT EXISTS @skip_kind (
    step_key BIGINT NOT NULL,
    phase TEXT NOT NULL,
    kind TEXT NOT NULL,
    count BIGINT NOT NULL,
    first_record BIGINT NOT NULL,
    through_record BIGINT NOT NULL
);
CREATE INDEX IF NOT EXISTS @skip_kind_by_step ON @skip_kind (step_key);
INSERT INTO @version SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM @version);
