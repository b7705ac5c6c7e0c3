//! Who may run an instance: claiming it, giving it up, and asking its owner to stop.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use batch_core::db::Lease;
use batch_core::engine::Connection;
use batch_core::error::{Error, Failure, Result};

use super::identity::Instance;
use super::steps::random_key;
use super::{Identifying, JobRepository, LaunchError, Outcome, Parameters, Status, now};
use crate::secrets::Secrets;

/// Which instance a launch is for.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Target {
    /// The latest with these parameters, or a first.
    #[default]
    Latest,
    New,
    Instance(i64),
}

pub(crate) struct Claim<'a> {
    pub job: &'a str,
    pub identifying: &'a [Identifying],
    pub parameters: &'a Parameters,
    pub secrets: &'a Secrets,
    pub settings: &'a [&'a str],
    pub version: Option<&'a str>,
    pub target: Target,
    pub restartable: bool,
}

/// The right to work on one execution.
pub(crate) struct Owner {
    pub job: String,
    pub instance: i64,
    pub execution: i64,
    pub identity: String,
    /// Whether the instance was asked for as a new one.
    pub afresh: bool,
    pub secrets: Secrets,
    /// Each link among its paths, with the file that it led to at the first launch.
    pub links: Vec<(String, String)>,
    /// Absent in a worker, which acts for the owner.
    lease: Mutex<Option<Box<dyn Lease>>>,
}

impl Owner {
    pub fn renew(&self) {
        if let Some(lease) = &mut *self.lease.lock().unwrap_or_else(PoisonError::into_inner) {
            lease.renew();
        }
    }

    /// An error's text as it may be stored: without secrets, and with its start and its root cause
    /// if it is long.
    pub fn describe(&self, error: &Error) -> String {
        const KEPT: usize = 2000;
        let text = self.secrets.mask(&error.to_string()).replace('\0', "\\0");
        match (
            text.char_indices().nth(KEPT),
            text.char_indices().nth_back(KEPT),
        ) {
            (Some((head, _)), Some((tail, _))) if head < tail => {
                format!("{} [...] {}", &text[..head], &text[tail..])
            }
            _ => text,
        }
    }
}

impl JobRepository {
    /// Starts an execution of the instance that the claim names, if it may run.
    pub(crate) fn claim(&self, claim: &Claim<'_>) -> Result<Result<Owner, LaunchError>> {
        let db = self.connect()?;
        // A refusal should not wait for the write lock, which the running job may hold.
        if let Some(refusal) =
            self.refuse_if_running(&db, claim, &self.identity_for(&db, claim)?.0, true)?
        {
            return Ok(Err(refusal));
        }
        db.transaction(|| {
            // Launches that are spelled differently may mean one instance, so all of a job's take
            // turns.
            db.take_turn(&self.sql(&format!("@job {}", claim.job)))?;
            let (identity, matched) = self.identity_for(&db, claim)?;
            if let Some(matched) = &matched {
                self.pin_added_parameters(&db, claim, matched)?;
            }
            let instance = match self.instance_for(&db, claim, &identity, matched.as_ref())? {
                Ok(Some(instance)) => instance,
                Ok(None) => self.add_instance(&db, claim, &identity, matched.as_ref())?,
                Err(refusal) => return Ok(Err(refusal)),
            };
            self.fail_dead_executions(&db, &identity)?;
            let execution: i64 = db.query_one(
                &self.sql("INSERT INTO @execution (instance_id, job, status, parameters, settings, version, process_id, started_at)
                     VALUES (?, ?, 'STARTED', ?, ?, ?, ?, ?) RETURNING id"),
                (instance, claim.job, claim.parameters, claim.settings, claim.version, std::process::id(), now()),
            )?;
            self.set_instance_status(&db, instance, Status::Started)?;
            // Held before the commit, so that nobody sees this execution without its lock.
            let lease = self.database.backend().hold(&self.lock_name(execution))?;
            Ok(Ok(Owner { lease: Mutex::new(Some(lease)), ..self.worker_owner_in(&db, execution, claim.secrets)? }))
        })
    }

    /// The right to run steps for an execution that another process owns.
    pub(crate) fn worker_owner(&self, execution: i64, secrets: &Secrets) -> Result<Owner> {
        self.worker_owner_in(&self.connect()?, execution, secrets)
    }

    pub(crate) fn version_and_settings(
        &self,
        execution: i64,
    ) -> Result<(Option<String>, Vec<String>)> {
        self.connect()?.query_one(
            &self.sql("SELECT version, settings FROM @execution WHERE id = ?"),
            execution,
        )
    }

    pub(super) fn worker_owner_in(
        &self,
        db: &Connection,
        execution: i64,
        secrets: &Secrets,
    ) -> Result<Owner> {
        let sql = "SELECT i.job, i.id, i.identity, i.afresh FROM @execution e JOIN @instance i ON \
            i.id = e.instance_id WHERE e.id = ?";
        let (job, instance, identity, afresh) = db.query_one(&self.sql(sql), execution)?;
        let secrets = secrets.clone();
        Ok(Owner {
            job,
            instance,
            execution,
            identity,
            afresh,
            secrets,
            links: self.links_of(db, instance)?,
            lease: Mutex::default(),
        })
    }

    /// The identity of the launch's instance, and the latest instance that its parameters mean.
    fn identity_for(
        &self,
        db: &Connection,
        claim: &Claim<'_>,
    ) -> Result<(String, Option<Instance>)> {
        Ok(match claim.target {
            Target::Instance(id) => (
                db.query_one(&self.sql("SELECT identity FROM @instance WHERE id = ?"), id)?,
                None,
            ),
            // A dry run must not touch the rows of a real instance, even to roll them back.
            _ if self.dry_run => (format!("dry run {}", claim.identity(&[], false)), None),
            _ => match self.instance_of(db, claim)? {
                Some(instance) => (instance.identity.clone(), Some(instance)),
                None => (claim.identity(&[], false), None),
            },
        })
    }

    fn refuse_if_running(
        &self,
        db: &Connection,
        claim: &Claim<'_>,
        identity: &str,
        patient: bool,
    ) -> Result<Option<LaunchError>> {
        for execution in self.unended(db, identity)? {
            // A killed process takes a moment to lose its lock.
            let looks = if patient { 10 } else { 1 };
            let mut alive = self.is_alive(execution)?;
            for _ in 1..looks {
                if alive {
                    std::thread::sleep(Duration::from_millis(15));
                    alive = self.is_alive(execution)?;
                }
            }
            if alive {
                return Ok(Some(LaunchError::AlreadyRunning {
                    job: claim.job.to_owned(),
                    execution,
                }));
            }
        }
        Ok(None)
    }

    /// The instance to resume, or none if a new one is due.
    fn instance_for(
        &self,
        db: &Connection,
        claim: &Claim<'_>,
        identity: &str,
        matched: Option<&Instance>,
    ) -> Result<Result<Option<i64>, LaunchError>> {
        if let Some(refusal) = self.refuse_if_running(db, claim, identity, false)? {
            return Ok(Err(refusal));
        }
        let (instance, status) = match (claim.target, matched) {
            (Target::New, _) => return Ok(Ok(None)),
            (Target::Latest, None) => {
                return Ok(self.changed_default(db, claim)?.map_or(Ok(None), Err));
            }
            (Target::Latest, Some(matched)) => (matched.id, matched.status),
            (Target::Instance(id), _) => db.query_one(
                &self.sql("SELECT id, status FROM @instance WHERE id = ?"),
                id,
            )?,
        };
        let job = claim.job.to_owned();
        let reason = match status {
            Status::Completed => return Ok(Err(LaunchError::AlreadyComplete { job, instance })),
            Status::Abandoned => "it was abandoned",
            _ if self.is_replaced_in(db, instance)? => {
                "a later instance with the same parameters has replaced it, and `list` shows that \
                 one"
            }
            _ if !claim.restartable => "the job is marked `restartable = false`",
            _ => {
                return Ok(self
                    .moved_link(db, claim, instance)?
                    .map_or(Ok(Some(instance)), Err));
            }
        };
        Ok(Err(LaunchError::NotRestartable {
            job,
            instance,
            reason,
        }))
    }

    /// An instance that replaces another takes over its identity, however this launch spells it.
    fn add_instance(
        &self,
        db: &Connection,
        claim: &Claim<'_>,
        identity: &str,
        replaced: Option<&Instance>,
    ) -> Result<i64> {
        let mut parameters = claim.identifying_parameters();
        parameters.retain(|name, _| {
            replaced.is_none_or(|replaced| replaced.parameters.contains_key(name))
        });
        let implied = claim.implied_beside(&parameters);
        let defaulted = claim.defaulted();
        let alias = |other: String| Some(other).filter(|other| other != identity && !self.dry_run);
        let aliases = [claim.identity(&[], true), claim.identity(&defaulted, false)].map(alias);
        let sql = "INSERT INTO @instance
                (job, identity, resolved_identity, bare_identity, parameters, resolved, implied, defaulted, seed, afresh, status, created_at)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'STARTED', ?) RETURNING id";
        let afresh = claim.target == Target::New;
        let [resolved, bare] = aliases;
        let links = claim.resolved_links();
        let values = (
            claim.job,
            identity,
            resolved,
            bare,
            parameters,
            links,
            implied,
            defaulted,
            random_key(),
            afresh,
            now(),
        );
        db.query_one(&self.sql(sql), values)
    }

    fn unended(&self, db: &Connection, identity: &str) -> Result<Vec<i64>> {
        let sql = "SELECT e.id FROM @execution e WHERE e.status = 'STARTED' AND (SELECT identity \
            FROM @instance WHERE id = e.instance_id) = ?";
        db.query(&self.sql(sql), identity)
    }

    /// Records the end of executions whose process has died, and fences it off in case it has not.
    fn fail_dead_executions(&self, db: &Connection, identity: &str) -> Result<()> {
        let death = Outcome::failed(
            "the process ended without recording a result: it was killed, or its machine went down",
        );
        self.unended(db, identity)?
            .into_iter()
            .try_for_each(|execution| self.close(db, execution, &death).map(drop))
    }

    /// Records how the owner's execution ended.
    pub(crate) fn finish(&self, owner: &Owner, outcome: &Outcome) -> Result<()> {
        let db = self.connect()?;
        outcome.save(|outcome| db.transaction(|| self.close(&db, owner.execution, outcome)))
    }

    pub(super) fn close(&self, db: &Connection, execution: i64, outcome: &Outcome) -> Result<bool> {
        let sql = "UPDATE @execution SET status = ?, failure = ?, error = ?, ended_at = ? WHERE id \
            = ? AND status = 'STARTED' RETURNING instance_id";
        let Some(instance) = db.query_optional(
            &self.sql(sql),
            (
                outcome.status,
                outcome.failure,
                &outcome.error,
                now(),
                execution,
            ),
        )?
        else {
            return Ok(false);
        };
        self.set_instance_status(db, instance, outcome.status)?;
        let sql = "SELECT id FROM @step_execution WHERE execution_id = ? AND status = 'STARTED'";
        for step in db.query(&self.sql(sql), execution)? {
            self.close_step(db, step, outcome)?;
        }
        Ok(true)
    }

    pub(super) fn set_instance_status(
        &self,
        db: &Connection,
        instance: i64,
        status: Status,
    ) -> Result<()> {
        db.execute(
            &self.sql("UPDATE @instance SET status = ? WHERE id = ?"),
            (status, instance),
        )
        .map(drop)
    }

    pub(crate) fn check_ownership(&self, owner: &Owner) -> Result<()> {
        let sql = self.sql("SELECT status FROM @execution WHERE id = ?");
        match self.connect()?.query_one(&sql, owner.execution)? {
            Status::Started => Ok(()),
            _ => Err(Failure::OwnershipLost.into()),
        }
    }

    /// Fails unless the execution is still the instance's current one, and keeps it so until the
    /// commit.
    pub(super) fn confirm(&self, db: &Connection, owner: &Owner) -> Result<()> {
        match db.execute(
            &self.sql("UPDATE @execution SET job = job WHERE id = ? AND status = 'STARTED'"),
            owner.execution,
        )? {
            0 => Err(Failure::OwnershipLost.into()),
            _ => Ok(()),
        }
    }

    pub(super) fn is_alive(&self, execution: i64) -> Result<bool> {
        self.database.backend().is_held(&self.lock_name(execution))
    }

    pub(super) fn lock_name(&self, execution: i64) -> String {
        format!("{}{execution}", self.prefix)
    }
}
