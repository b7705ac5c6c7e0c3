//! Which version of a file each step has read.

use batch_core::error::Result;

use super::{JobRepository, Owner};

impl JobRepository {
    pub(crate) fn note_input_version(&self, step: i64, file: &str, version: &str) -> Result<()> {
        let sql = self.sql("UPDATE @step SET input_file = ?, input_version = ? WHERE step_key = ?");
        self.connect()?
            .execute(&sql, (file, version, step))
            .map(drop)
    }

    pub(crate) fn forget_input_version(&self, owner: &Owner, file: &str) -> Result<()> {
        let sql = self
            .sql("UPDATE @step SET input_version = NULL WHERE instance_id = ? AND input_file = ?");
        self.connect()?
            .execute(&sql, (owner.instance, file))
            .map(drop)
    }

    /// The name of the last completed step that this execution has reached and that read this file,
    /// if it read another version.
    pub(crate) fn reader_of_another_version(
        &self,
        owner: &Owner,
        file: &str,
        version: &str,
    ) -> Result<Option<String>> {
        let sql = "SELECT s.name, s.input_version FROM @step_execution x JOIN @step s ON s.step_key = x.step_key
            WHERE x.execution_id = ? AND x.status = 'COMPLETED' AND s.input_file = ? AND s.input_version IS NOT NULL
            ORDER BY x.id DESC LIMIT 1";
        let last: Option<(String, String)> = self
            .connect()?
            .query_optional(&self.sql(sql), (owner.execution, file))?;
        Ok(last
            .filter(|(_, read)| read != version)
            .map(|(name, _)| name))
    }
}
