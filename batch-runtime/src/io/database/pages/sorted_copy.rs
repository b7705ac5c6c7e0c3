//! Running a query once, where each page would run all of it again.

use batch_core::db::Db;
use batch_core::db::sql::quote;
use batch_core::error::Result;

use super::Pages;
use crate::io::database::key::KeyBounds;

/// The whole result, kept on the database's side.
pub(super) struct SortedCopy {
    pub name: String,
    /// The statement that removes it.
    drop: String,
    /// How many of its rows have been passed.
    pub passed: usize,
}

impl Pages {
    /// Where each page would sort or scan all over again, runs the query once into a temporary copy
    /// instead.
    pub fn copy_if_slow(&mut self, db: &Db, bounds: &KeyBounds) -> Result<()> {
        if !self.without_affinity
            && !self
                .dialect
                .is_slow_plan(&self.plan(db, bounds)?, self.names.len())
        {
            return Ok(());
        }
        let name = format!("batch_copy_{:x}", fastrand::Rng::new().u64(..));
        self.with_types = true;
        // After the query's own columns come the mark of the last row read, and the types of the
        // key.
        let extra = (0..=self.names.len()).map(|place| format!("{name}_{place}"));
        let columns: Vec<String> = self
            .columns
            .iter()
            .map(|column| quote(column))
            .chain(extra)
            .collect();
        let copy = self.dialect.result_copy(&name, &columns);
        copy.create
            .iter()
            .try_for_each(|sql| db.execute_batch(sql))?;
        self.ask(db, bounds, |from| {
            format!("{} {}", copy.fill, self.sorted(from, bounds))
        })?;
        self.copy = Some(SortedCopy {
            name,
            drop: copy.drop,
            passed: 0,
        });
        Ok(())
    }

    pub fn drop_copy(&mut self, db: &Db) {
        if let Some(copy) = self.copy.take() {
            // If this fails the connection is gone, and the copy with it.
            let _ = db.execute_batch(&copy.drop);
        }
    }

    /// The database's plan for one page.
    pub(super) fn plan(&self, db: &Db, bounds: &KeyBounds) -> Result<String> {
        let explain = |from: &str| {
            self.dialect
                .explain(&format!("{} LIMIT 1000", self.sorted(from, bounds)))
        };
        let plan = self.ask(db, bounds, explain)?;
        Ok(plan
            .values(0..plan.len())
            .map(|line| line.to_string())
            .collect())
    }
}
