//! What the readers of a step have ignored, summed over its partitions.

use std::collections::HashMap;

use batch_core::engine::Connection;
use batch_core::error::Result;
use batch_core::item::Ignored;

use super::JobRepository;

impl JobRepository {
    /// By the id of each step execution `x`, of a step `s`, that meets a condition on `?1`. One
    /// that has ended has its own totals; one that runs has its checkpoint's, or its partitions'.
    pub(super) fn ignored_where(
        &self,
        db: &Connection,
        condition: &str,
        id: i64,
    ) -> Result<HashMap<i64, Ignored>> {
        let steps = "@step_execution x JOIN @step s ON s.step_key = x.step_key";
        let running = |key: &str| {
            format!(
                "SELECT x.id, c.ignored FROM {steps} JOIN @checkpoint c ON c.{key} = x.step_key
                 WHERE {condition} AND x.ended_at IS NULL AND c.ignored IS NOT NULL"
            )
        };
        let sql = format!(
            "SELECT x.id, x.ignored FROM {steps} WHERE {condition} AND x.ignored IS NOT NULL
             UNION ALL {} UNION ALL {}",
            running("step_key"),
            running("parent_key")
        );
        let mut totals = HashMap::<i64, Ignored>::new();
        for (step, text) in db.query::<(i64, String)>(&self.sql(&sql), id)? {
            *totals.entry(step).or_default() += &serde_json::from_str(&text)?;
        }
        Ok(totals)
    }
}
