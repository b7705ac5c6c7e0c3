//! A connection around another.

use std::any::Any;

use super::{Driver, Executor, Insert, Reply};
use crate::error::{Error, Result};
use crate::record::{Rows, Value};

/// Passes each statement on to another connection, in the same way whatever it is. That makes it an
/// [`Executor`].
pub trait Intercept {
    /// Gives `request` the other connection.
    fn intercept<T>(&mut self, request: impl FnOnce(&mut dyn Driver) -> Result<T>) -> Result<T>;
}

impl<I: Intercept> Executor for I {
    fn script(&mut self, sql: &str) -> Result<()> {
        self.intercept(|driver| driver.script(sql))
    }

    fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        self.intercept(|driver| driver.execute(sql, values))
    }

    fn execute_each(
        &mut self,
        sql: &str,
        rows: &Rows,
        columns: &[usize],
        changed: &mut Vec<u64>,
    ) -> Result<()> {
        self.intercept(|driver| driver.execute_each(sql, rows, columns, changed))
    }

    fn query(&mut self, sql: &str, values: &[Value<'_>], rows: &mut Rows) -> Result<()> {
        self.intercept(|driver| driver.query(sql, values, rows))
    }

    fn insert(
        &mut self,
        insert: &mut Insert,
        rows: &Rows,
        reply: Reply,
    ) -> Result<Vec<(usize, Error)>> {
        self.intercept(|driver| driver.insert(insert, rows, reply))
    }

    fn lend(&mut self, work: &mut dyn FnMut(&mut dyn Any) -> Result<()>) -> Result<()> {
        self.intercept(|driver| driver.lend(work))
    }
}
