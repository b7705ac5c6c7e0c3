CREATE TABLE @instance (
    id {ID},
    job TEXT NOT NULL,
    identity TEXT NOT NULL,
    parameters TEXT NOT NULL,
    afresh BOOLEAN NOT NULL,
    status TEXT NOT NULL,
    created_at {TIME} NOT NULL
);
CREATE INDEX @instance_by_identity ON @instance (identity, id);
CREATE INDEX @instance_by_job ON @instance (job, id);
CREATE TABLE @execution (
    id {ID},
    instance_id BIGINT NOT NULL,
    job TEXT NOT NULL,
    status TEXT NOT NULL,
    parameters TEXT NOT NULL,
    settings TEXT NOT NULL,
    version TEXT,
    process_id BIGINT NOT NULL,
    stop_requested BOOLEAN NOT NULL DEFAULT FALSE,
    started_at {TIME} NOT NULL,
    ended_at {TIME},
    failure TEXT,
    error TEXT
);
CREATE INDEX @execution_by_instance ON @execution (instance_id, id);
CREATE INDEX @execution_by_job ON @execution (job, id);
CREATE INDEX @execution_by_job_and_status ON @execution (job, status, id);
CREATE INDEX @execution_by_status ON @execution (status, id);
CREATE TABLE @step (
    step_key {KEY},
    instance_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    parent_key BIGINT,
    input TEXT,
    output TEXT,
    target TEXT,
    plan TEXT,
    series TEXT
);
CREATE INDEX @step_by_instance ON @step (instance_id, name);
CREATE TABLE @step_execution (
    id {ID},
    execution_id BIGINT NOT NULL,
    step_key BIGINT NOT NULL,
    status TEXT NOT NULL,
    replayed BOOLEAN NOT NULL DEFAULT FALSE,
    tolerated BOOLEAN NOT NULL DEFAULT FALSE,
    started_at {TIME} NOT NULL,
    ended_at {TIME},
    resumed_after BIGINT NOT NULL DEFAULT 0,
    commits BIGINT,
    read_count BIGINT,
    written_count BIGINT,
    filtered_count BIGINT,
    skipped_count BIGINT,
    read_micros BIGINT,
    process_micros BIGINT,
    write_micros BIGINT,
    progress DOUBLE PRECISION,
    failure TEXT,
    error TEXT
);
CREATE INDEX @step_execution_by_execution ON @step_execution (execution_id, id);
CREATE INDEX @step_execution_by_step ON @step_execution (step_key, id);
