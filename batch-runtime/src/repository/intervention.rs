//! What an operator can do to an execution: stop it, or give its instance up.

use batch_core::error::{Remedy, Result, fail};

use super::{JobRepository, Outcome, Owner, Status};
use crate::secrets::Secrets;

impl JobRepository {
    /// Gives up the instance of an execution that is not running.
    pub(crate) fn abandon(&self, execution: i64) -> Result<()> {
        let db = self.connect()?;
        let Owner { instance, job, .. } =
            self.worker_owner_in(&db, execution, &Secrets::default())?;
        db.transaction(|| {
            db.take_turn(&self.sql(&format!("@job {job}")))?;
            let sql =
                "SELECT id, status FROM @execution WHERE instance_id = ? ORDER BY id DESC LIMIT 1";
            let (latest, status) = db.query_one(&self.sql(sql), instance)?;
            match status {
                Status::Completed => {
                    fail!("its instance has completed, so there is nothing to abandon")
                }
                Status::Started if self.is_alive(latest)? => {
                    fail!(
                        "its instance is running, as execution {latest}; use {} first",
                        Remedy::Stop(latest)
                    )
                }
                _ => self.close(
                    &db,
                    latest,
                    &Outcome::failed("the process ended without recording a result"),
                )?,
            };
            db.execute(
                &self.sql("UPDATE @execution SET status = 'ABANDONED' WHERE id = ?"),
                latest,
            )?;
            self.set_instance_status(&db, instance, Status::Abandoned)
        })
    }

    pub(crate) fn request_stop(&self, execution: i64) -> Result<()> {
        if !self
            .database
            .backend()
            .raise_flag(&self.lock_name(execution))?
        {
            self.connect()?.execute(
                &self.sql("UPDATE @execution SET stop_requested = TRUE WHERE id = ?"),
                execution,
            )?;
        }
        Ok(())
    }

    pub(crate) fn is_stop_requested(&self, execution: i64) -> Result<bool> {
        match self.database.backend().flag(&self.lock_name(execution)) {
            Some(raised) => Ok(raised),
            None => self.connect()?.query_one(
                &self.sql("SELECT stop_requested FROM @execution WHERE id = ?"),
                execution,
            ),
        }
    }
}
