//! Partitions written straight into a repository, since a thousand real ones take long to run.

use std::path::Path;

/// Gives the step `import` of an ended execution this many partitions, each with one skip. The last
/// has failed.
pub fn add(database: &Path, execution: i64, count: u32) {
    let sql = format!(
        "CREATE TEMP TABLE part AS
            WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {count})
            SELECT n, -({execution} * 100000 + n) AS key, s.step_key AS parent, s.instance_id, x.started_at,
                (julianday(x.ended_at) - julianday(x.started_at)) / {count} AS days
            FROM numbers, batch_step s JOIN batch_step_execution x USING (step_key)
            WHERE x.execution_id = {execution} AND s.name = 'import';
        INSERT INTO batch_step (step_key, instance_id, name, parent_key, input)
            SELECT key, instance_id, 'import#' || n, parent, 'books' FROM part;
        INSERT INTO batch_checkpoint (step_key, identity, parent_key, execution_id,
            read_count, written_count, skipped_count)
            SELECT key, key, parent, {execution}, 10, 9, 1 FROM part;
        INSERT INTO batch_step_execution (execution_id, step_key, status, started_at, ended_at)
            SELECT {execution}, key, iif(n + 1 = {count}, 'FAILED', 'COMPLETED'),
                strftime('%FT%H:%M:%fZ', julianday(started_at) + n * days),
                strftime('%FT%H:%M:%fZ', julianday(started_at) + (n + 1) * days) FROM part;
        INSERT INTO batch_skip (step_key, record, phase, kind, error, original)
            SELECT key, 1, 'read', 'torn page', 'torn page', CAST('row ' || n AS BLOB) FROM part;"
    );
    rusqlite::Connection::open(database)
        .unwrap()
        .execute_batch(&sql)
        .unwrap();
}
