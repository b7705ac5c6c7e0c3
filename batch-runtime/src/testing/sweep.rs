use std::fmt::Debug;
use std::sync::Arc;

use batch_core::db::Database;
use batch_core::error::{Context, Error, Result};

use super::TestJob;
use super::faulty::{Fault, Faulty, Plan};
use crate::repository::Status;

type Action<'a, T> = Box<dyn Fn(&TestJob) -> Result<T> + 'a>;

/// Fails a job at each of its commits in turn, restarts it, and compares the outcome with an
/// undisturbed run's.
///
/// At each point it tries three failures: the commit is refused, its reply is lost, the process
/// dies. Counts and skips are always compared; `check` adds what you observe.
///
/// ```
/// use batch_runtime::{prelude::*, testing::Sweep};
///
/// #[derive(serde::Serialize)]
/// struct Square { n: u32, square: u32 }
///
/// #[step(chunk = 3)]
/// fn square(n: u32) -> Square { Square { n, square: n * n } }
///
/// Sweep::new(|test| test.run_step(square::step().read(IterReader::new(1..=7)).write(TableWriter::new("squares"))))
///     .setup(|test| test.db()?.execute_batch("CREATE TABLE squares (n INT, square INT)"))
///     .check(|test| test.db()?.query::<(u32, u32)>("SELECT * FROM squares ORDER BY n", ()))?;
/// # Ok::<(), Error>(())
/// ```
#[must_use = "a sweep runs when `check` is called"]
pub struct Sweep<'a> {
    run: Action<'a, ()>,
    setup: Action<'a, ()>,
    database: Box<dyn Fn() -> Result<Database> + 'a>,
    only_commits: bool,
    in_restart: bool,
}

impl<'a> Sweep<'a> {
    /// A sweep of the job that `run` launches on the `TestJob` it is given.
    pub fn new<T>(run: impl Fn(&TestJob) -> Result<T> + 'a) -> Self {
        Self {
            run: Box::new(move |test| run(test).map(drop)),
            setup: Box::new(|_| Ok(())),
            database: Box::new(|| Database::open(Database::MEMORY)),
            only_commits: true,
            in_restart: false,
        }
    }

    /// Prepares tables and files before each trial.
    pub fn setup(self, setup: impl Fn(&TestJob) -> Result<()> + 'a) -> Self {
        Self {
            setup: Box::new(setup),
            ..self
        }
    }

    /// Makes an empty database for each trial. Default: one in memory.
    pub fn database(self, database: impl Fn() -> Result<Database> + 'a) -> Self {
        Self {
            database: Box::new(database),
            ..self
        }
    }

    /// Fails every database operation in turn, and not only the commits.
    pub fn every_operation(self) -> Self {
        Self {
            only_commits: false,
            ..self
        }
    }

    /// After a death at each commit, also fails the restart at each point in turn. A death between
    /// two commits leaves what one at the second does. This multiplies the number of trials.
    pub fn also_in_restart(self) -> Self {
        Self {
            in_restart: true,
            ..self
        }
    }

    /// Runs the sweep and returns the number of trials. The error says which failure led to another
    /// outcome.
    pub fn check<T: PartialEq + Debug>(
        self,
        observe: impl Fn(&TestJob) -> Result<T>,
    ) -> Result<u64> {
        let outcome = |test: &TestJob| -> Result<_> {
            let mut counts: Vec<_> = test
                .execution()?
                .steps
                .into_iter()
                .filter(|step| !step.partition)
                .map(|step| {
                    (
                        step.name,
                        step.read,
                        step.written,
                        step.filtered,
                        step.skipped,
                    )
                })
                .collect();
            let mut skips: Vec<_> = test
                .skips()?
                .into_iter()
                .map(|skip| (skip.step, skip.record, skip.phase as u8))
                .collect();
            // Steps that run side by side start in no fixed order.
            counts.sort();
            skips.sort();
            Ok((observe(test)?, counts, skips))
        };
        let expected = self
            .trial(&[])
            .and_then(|(test, _)| outcome(&test))
            .context("in the undisturbed run")?;
        let mut trials = 0;
        let mut survives = |faults: &[(Fault, u64)]| -> Result<bool> {
            trials += 1;
            let compared = self
                .trial(faults)
                .and_then(|(test, struck)| match outcome(&test)? {
                    found if found == expected => Ok(struck),
                    found => Err(Error::msg(format_args!(
                        "the outcome differs\nexpected: {expected:?}\n   found: {found:?}"
                    ))),
                });
            compared.with_context(|| format!("after the failures {faults:?}"))
        };
        for fault in [Fault::Refused, Fault::ReplyLost, Fault::Death] {
            for first in 0.. {
                if !survives(&[(fault, first)])? {
                    break;
                }
            }
        }
        let mut first = 0;
        while self.in_restart && survives(&[(Fault::Death, first), (Fault::Death, 0)])? {
            let mut second = 1;
            while survives(&[(Fault::Death, first), (Fault::Death, second)])? {
                second += 1;
            }
            first += 1;
        }
        Ok(trials)
    }

    /// Runs with each fault in turn and then undisturbed. Says whether every fault's point was
    /// reached.
    fn trial(&self, faults: &[(Fault, u64)]) -> Result<(TestJob, bool)> {
        let test = TestJob::on((self.database)()?)?;
        (self.setup)(&test)?;
        let mut struck = true;
        for (index, &(fault, at)) in faults.iter().enumerate() {
            let only_commits = self.only_commits || index + 1 < faults.len();
            let plan = Arc::new(Plan {
                fault,
                at,
                only_commits,
                seen: 0.into(),
            });
            let faulty = Database::new(Faulty(
                test.repository.database().clone(),
                Arc::clone(&plan),
            ));
            // Any error will do: what counts is the outcome after the restart.
            let _ = (self.run)(&TestJob {
                launcher: TestJob::launcher_on(test.repository.on(faulty)),
                ..test.clone()
            });
            struck &= plan.has_struck();
        }
        if test
            .explorer()
            .latest(None)?
            .is_none_or(|execution| execution.status != Status::Completed)
        {
            (self.run)(&test)?;
        }
        Ok((test, struck))
    }
}
