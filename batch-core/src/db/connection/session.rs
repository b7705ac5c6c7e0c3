//! Settings, temporary tables and attached databases. A restart has a new connection, so whatever
//! a transaction leaves on this one must be gone before the next.

use super::Db;
use crate::error::Result;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Session {
    /// A transaction has changed it.
    is_changed: bool,
    /// It was changed outside any transaction, as by a writer's `open`, which a restart repeats.
    /// That stays.
    is_set_up: bool,
    /// It may hold what no reset takes back, so the connection serves nobody else.
    is_spent: bool,
}

impl Db {
    pub(super) fn end_user_statements(&self) -> Result<()> {
        if (self.has_begun() || self.session.get().is_changed) && !self.is_set_up() {
            self.run(|driver| driver.reset_session())?;
        }
        Ok(())
    }

    pub(super) fn is_set_up(&self) -> bool {
        self.session.get().is_set_up
    }

    pub(super) fn forget_setup(&self) {
        if self.is_set_up() {
            self.reset_session();
        }
    }

    pub(super) fn note_session_change(&self, in_transaction: bool) {
        self.forget_tables();
        let is_set_up = self.is_set_up() || !in_transaction;
        self.session.set(Session {
            is_changed: !is_set_up,
            is_set_up,
            is_spent: true,
        });
    }

    pub(super) fn spend_connection(&self) {
        self.session.set(Session {
            is_spent: true,
            ..self.session.get()
        });
    }

    pub(super) fn drop_session_changes(&self) {
        if self.session.get().is_changed {
            self.reset_session();
        }
    }

    pub(super) fn release_connection(&self) {
        self.forget_setup();
        if let Some(driver) = self.driver.take().filter(|_| !self.session.get().is_spent) {
            self.database.give_back(driver, self.is_private);
        }
    }

    fn reset_session(&self) {
        self.forget_tables();
        let is_connected = self.driver.borrow().is_some();
        if is_connected && !matches!(self.send(|driver| driver.reset_session()), Ok(true)) {
            self.driver.take();
        }
        self.session.set(Session {
            is_spent: true,
            ..Session::default()
        });
    }
}
