ALTER TABLE @instance ADD COLUMN seed BIGINT;
ALTER TABLE @instance ADD COLUMN resolved_identity TEXT;
ALTER TABLE @instance ADD COLUMN bare_identity TEXT;
ALTER TABLE @instance ADD COLUMN resolved TEXT;
ALTER TABLE @instance ADD COLUMN implied TEXT;
ALTER TABLE @instance ADD COLUMN defaulted TEXT;
CREATE INDEX @instance_by_resolved_identity ON @instance (resolved_identity);
CREATE INDEX @instance_by_bare_identity ON @instance (bare_identity);
CREATE INDEX @instance_by_job_and_status ON @instance (job, status);
ALTER TABLE @step ADD COLUMN remembered TEXT;
ALTER TABLE @step ADD COLUMN input_file TEXT;
ALTER TABLE @step ADD COLUMN input_version TEXT;
ALTER TABLE @step ADD COLUMN unpublished BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE @step_execution ADD COLUMN ignored TEXT;
ALTER TABLE @step_execution ADD COLUMN owner BIGINT;
UPDATE @step_execution SET owner = id WHERE status = 'STARTED';
CREATE TABLE @output (
    instance_id BIGINT NOT NULL,
    path TEXT NOT NULL,
    shared BOOLEAN NOT NULL,
    step_key BIGINT NOT NULL,
    published BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (instance_id, path, shared, step_key)
);
CREATE TABLE @output_columns (
    job TEXT NOT NULL,
    step TEXT NOT NULL,
    output BIGINT NOT NULL,
    columns TEXT NOT NULL,
    PRIMARY KEY (job, step, output)
);
CREATE TABLE @pruned_step (
    target TEXT NOT NULL,
    step_key BIGINT NOT NULL,
    PRIMARY KEY (target, step_key)
);
