//! Which step writes which file, so that two never replace each other's.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use batch_core::engine::{Connection, OutputRegistry, series_of};
use batch_core::error::{Result, fail};
use batch_core::path;
use batch_core::record::stored;

use super::{JobRepository, Owner, Status};
use crate::secrets::Secrets;

/// The outputs of one step in one execution.
#[derive(Debug)]
pub(crate) struct StepOutputs {
    repository: JobRepository,
    instance: i64,
    execution: i64,
    step: i64,
    secrets: Secrets,
    /// A writer opens again after each failed transaction, when the repository may be away.
    granted: Mutex<HashSet<PathBuf>>,
}

impl StepOutputs {
    pub fn new(repository: &JobRepository, owner: &Owner, step: i64) -> Self {
        Self {
            repository: repository.clone(),
            instance: owner.instance,
            execution: owner.execution,
            step,
            secrets: owner.secrets.clone(),
            granted: Mutex::default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.granted
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .is_empty()
    }

    /// For after the step's writer has been told to publish.
    pub fn check_published(&self) -> Result<()> {
        if self.repository.is_dry_run() {
            return Ok(());
        }
        let granted = self.granted.lock().unwrap_or_else(PoisonError::into_inner);
        for path in granted.iter() {
            if !self.is_published(path)? {
                fail!(
                    "{} was written but not published; a writer around another must pass `publish` \
                     on, and one that claims a file must call `record_published`",
                    path.display()
                );
            }
        }
        Ok(())
    }

    fn stored(&self, path: &Path) -> String {
        self.secrets.conceal(&path.to_string_lossy())
    }

    /// The names of the job and the step. A partition goes by its parent's.
    fn names(&self, db: &Connection) -> Result<(String, String)> {
        let sql = "SELECT i.job, coalesce(p.name, s.name) FROM @step s JOIN @instance i ON i.id = s.instance_id
            LEFT JOIN @step p ON p.step_key = s.parent_key WHERE s.step_key = ?";
        db.query_one(&self.repository.sql(sql), self.step)
    }

    fn columns(&self, db: &Connection, key: (&str, &str, i64)) -> Result<Vec<String>> {
        let sql = "SELECT columns FROM @output_columns WHERE job = ? AND step = ? AND output = ?";
        let text: Option<String> = db.query_optional(&self.repository.sql(sql), key)?;
        text.map_or(Ok(Vec::new()), |text| stored::from_text(&text))
    }

    /// Files that are named as parts of one series each have a shared claim on it.
    fn insert(&self, db: &Connection, path: &Path, shared: bool) -> Result<()> {
        // A partition counts through its parent, which this execution reaches first.
        let rivals = self.repository.sql(&format!(
            "SELECT s.name, x.status FROM @output o JOIN @step s ON s.step_key = o.step_key
             JOIN @step_execution x ON x.step_key = coalesce(s.parent_key, s.step_key)
             WHERE o.instance_id = ? AND o.path = ? {} AND o.step_key <> ? AND x.execution_id = ? AND NOT x.tolerated",
            if shared { "AND o.shared = FALSE" } else { "" }
        ));
        let name = self.stored(path);
        db.take_turn(&self.repository.sql(&format!("@output {name}")))?;
        let rivals: Vec<(String, Status)> =
            db.query(&rivals, (self.instance, &name, self.step, self.execution))?;
        // A single file that was published and has since been moved away is not replaced.
        let is_series = path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().contains("-*"));
        let is_moved_away = !is_series && path::scheme_of(path).is_none() && !path.exists();
        if let Some((rival, _)) = rivals
            .iter()
            .find(|(_, status)| *status != Status::Completed || !is_moved_away)
        {
            fail!(
                "step `{rival}` writes {} too, and one would replace the other's output; \
                 give each its own path, and each partition one made from its part",
                path.display()
            );
        }
        let sql = "INSERT INTO @output (instance_id, path, shared, step_key) VALUES (?, ?, ?, ?) \
            ON CONFLICT DO NOTHING";
        db.execute(
            &self.repository.sql(sql),
            (self.instance, &name, shared, self.step),
        )
        .map(drop)
    }
}

impl JobRepository {
    /// Refuses to let an output replace the repository's own file.
    pub(super) fn refuse_own_file(&self, path: &Path) -> Result<()> {
        if Path::new(&self.database.to_string()) == path {
            fail!(
                "{} is the job's own database; name another file",
                path.display()
            );
        }
        Ok(())
    }
}

const OWN_ROW: &str = "instance_id = ? AND path = ? AND shared = FALSE AND step_key = ?";

impl OutputRegistry for StepOutputs {
    fn claim(&self, path: &Path) -> Result<()> {
        let mut granted = self.granted.lock().unwrap_or_else(PoisonError::into_inner);
        if !granted.contains(path) {
            self.repository.refuse_own_file(path)?;
            let db = self.repository.connect()?;
            db.transaction(|| {
                self.insert(&db, path, false)?;
                series_of(path).map_or(Ok(()), |series| self.insert(&db, &series, true))
            })?;
            granted.insert(path.to_owned());
        }
        Ok(())
    }

    fn is_published(&self, path: &Path) -> Result<bool> {
        let sql = self.repository.sql(&format!(
            "SELECT count(*) FROM @output WHERE {OWN_ROW} AND published"
        ));
        self.repository
            .connect()?
            .query_one(&sql, (self.instance, self.stored(path), self.step))
    }

    fn record_published(&self, path: &Path) -> Result<()> {
        let sql = self.repository.sql(&format!(
            "UPDATE @output SET published = TRUE WHERE {OWN_ROW}"
        ));
        let db = self.repository.connect()?;
        db.transaction(|| db.execute(&sql, (self.instance, self.stored(path), self.step)))
            .map(drop)
    }

    fn last_columns(&self, output: usize) -> Result<Vec<String>> {
        let db = self.repository.connect()?;
        let (job, step) = self.names(&db)?;
        self.columns(&db, (&job, &step, output as i64))
    }

    fn settle_columns(
        &self,
        output: usize,
        settle: &mut dyn FnMut(&[String]) -> Vec<String>,
    ) -> Result<()> {
        let sql = "INSERT INTO @output_columns (job, step, output, columns) VALUES (?, ?, ?, ?)
            ON CONFLICT (job, step, output) DO UPDATE SET columns = excluded.columns";
        let db = self.repository.connect()?;
        let (job, step) = self.names(&db)?;
        db.transaction(|| {
            db.take_turn(
                &self
                    .repository
                    .sql(&format!("@output_columns {job} {step}")),
            )?;
            let last = self.columns(&db, (&job, &step, output as i64))?;
            let columns = settle(&last);
            if columns != last {
                let row = (&job, &step, output as i64, stored::to_text(&columns)?);
                db.execute(&self.repository.sql(sql), row)?;
            }
            Ok(())
        })
    }
}
