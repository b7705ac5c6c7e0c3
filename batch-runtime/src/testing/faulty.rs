//! A database that fails at a chosen operation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::db::{Backend, Catalog, Database, Dialect, Driver, Lease, Op};
use crate::error::{Result, Transient};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fault {
    /// The operation fails, and the database is back for the next.
    Refused,
    /// The operation is carried out, and its reply is lost.
    ReplyLost,
    /// This operation and all later ones fail, as if the process had been killed.
    Death,
}

pub(super) struct Plan {
    pub fault: Fault,
    /// Counted from 0.
    pub at: u64,
    pub only_commits: bool,
    pub seen: AtomicU64,
}

impl Plan {
    pub fn has_struck(&self) -> bool {
        self.seen.load(SeqCst) > self.at
    }
}

pub(super) struct Faulty(pub Database, pub Arc<Plan>);

impl Backend for Faulty {
    fn dialect(&self) -> Dialect {
        self.0.dialect()
    }

    fn catalog(&self) -> &'static dyn Catalog {
        self.0.backend().catalog()
    }

    fn route(&self) -> &str {
        self.0.backend().route()
    }

    fn name(&self) -> &str {
        self.0.backend().name()
    }

    fn identity(&self) -> &str {
        self.0.backend().identity()
    }

    fn connect(&self) -> Result<Box<dyn Driver>> {
        Ok(Box::new(FaultyDriver(
            self.0.backend().connect()?,
            Arc::clone(&self.1),
        )))
    }

    fn hold(&self, key: &str) -> Result<Box<dyn Lease>> {
        self.0.backend().hold(key)
    }

    fn is_held(&self, key: &str) -> Result<bool> {
        self.0.backend().is_held(key)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        // Polling for a stop would be an operation that comes at no fixed point.
        self.0.backend().flag(key).or(Some(false))
    }
}

struct FaultyDriver(Box<dyn Driver>, Arc<Plan>);

impl Driver for FaultyDriver {
    fn run(&mut self, op: Op<'_, '_>) -> Result<u64> {
        let plan = &self.1;
        let counts = !plan.only_commits || matches!(op, Op::Commit { .. });
        let strikes = counts && plan.seen.fetch_add(1, SeqCst) == plan.at;
        if strikes && plan.fault == Fault::ReplyLost {
            self.0.run(op)?;
        } else if !(strikes || plan.fault == Fault::Death && plan.has_struck()) {
            return self.0.run(op);
        }
        Err(Transient::of_database("a failure injected by the sweep").into())
    }

    fn in_transaction(&self) -> bool {
        self.0.in_transaction()
    }

    fn take_session_change(&mut self) -> bool {
        self.0.take_session_change()
    }
}
