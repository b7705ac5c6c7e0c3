//! What generated code needs besides the public builder. Not for direct use.

use std::fmt::Display;
use std::marker::PhantomData;

pub use inventory;

pub use crate::control::{JobEntry, StepName};
pub use crate::step::sealed::*;
use crate::{Error, Param, ParamValue, Result};

/// Tells a return type's shape by type, so that aliases work: an inherent constant wins over the
/// trait's.
pub struct Probe<T: ?Sized>(PhantomData<T>);

pub trait Fallback {
    const IS_RESULT: bool = false;
    const IS_OPTION: bool = false;
}

impl<T: ?Sized> Fallback for Probe<T> {}

impl<T, E> Probe<Result<T, E>> {
    pub const IS_RESULT: bool = true;
}

impl<T> Probe<Option<T>> {
    pub const IS_OPTION: bool = true;
}

/// A return type, seen as a `Result`.
pub trait Fallible<const IS_RESULT: bool> {
    type Ok;
    type Err;

    fn into_result(self) -> Result<Self::Ok, Self::Err>;
}

impl<T> Fallible<false> for T {
    type Ok = T;
    type Err = Error;

    #[inline]
    fn into_result(self) -> Result<T> {
        Ok(self)
    }
}

impl<T, E> Fallible<true> for Result<T, E> {
    type Ok = T;
    type Err = E;

    #[inline]
    fn into_result(self) -> Self {
        self
    }
}

/// An output, seen as an `Option`.
pub trait Filtering<const IS_OPTION: bool> {
    type Item;

    fn into_option(self) -> Option<Self::Item>;
}

impl<T> Filtering<false> for T {
    type Item = T;

    #[inline]
    fn into_option(self) -> Option<T> {
        Some(self)
    }
}

impl<T> Filtering<true> for Option<T> {
    type Item = T;

    #[inline]
    fn into_option(self) -> Self {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an error type",
    label = "the function must fail with an error",
    note = "implement `std::error::Error` for `{Self}`, for example with `#[derive(Debug, thiserror::Error)]`"
)]
pub trait Fails {
    fn into_error(self) -> Error;
}

#[diagnostic::do_not_recommend]
impl<E: Into<Error>> Fails for E {
    fn into_error(self) -> Error {
        self.into()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an error type that a step can skip or retry",
    label = "expected a type that implements `std::error::Error`, or one of its variants",
    note = "name the error that is inside an `anyhow::Error` or a `batch_runtime::Error`, such as `ParseError`; it is found there"
)]
pub trait Matchable {
    fn errors() -> crate::Errors;

    fn matching(test: impl Fn(&Self) -> bool + Send + Sync + 'static) -> crate::Errors;
}

#[diagnostic::do_not_recommend]
impl<E: std::error::Error + 'static> Matchable for E {
    fn errors() -> crate::Errors {
        crate::Errors::of::<E>()
    }

    fn matching(test: impl Fn(&E) -> bool + Send + Sync + 'static) -> crate::Errors {
        crate::Errors::matching(test)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` must be `Clone`, because the step may need it for more than one call",
    label = "taken by value here",
    note = "take it by reference, as `&{Self}`, or add `#[derive(Clone)]`"
)]
pub trait Reusable: Sized {
    fn reuse(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Reusable for T {
    #[inline]
    fn reuse(&self) -> T {
        self.clone()
    }
}

#[diagnostic::on_unimplemented(
    message = "a repeating tasklet must return `Repeat` or `Result<Repeat>`, not `{Self}`",
    note = "return `Repeat::Continue` for another round, and `Repeat::Finished` after the last"
)]
pub trait Round {
    fn into_repeat(self) -> crate::Repeat;
}

#[diagnostic::do_not_recommend]
impl Round for crate::Repeat {
    fn into_repeat(self) -> Self {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "a job must return `Result<()>` or nothing, not `{Self}`",
    label = "return `Result<()>`; a value that is to be kept belongs in a step"
)]
pub trait JobOutcome {
    fn into_outcome(self) -> Result<()>;
}

#[diagnostic::do_not_recommend]
impl JobOutcome for () {
    fn into_outcome(self) -> Result<()> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<E: Into<Error>> JobOutcome for Result<(), E> {
    fn into_outcome(self) -> Result<()> {
        self.map_err(Into::into)
    }
}

/// Calls [`Param::normalized`] for the types that allow it: method lookup tries the wrapper before
/// a reference to it.
pub struct Normalize<T>(pub PhantomData<T>);

pub trait Comparable<T> {
    fn apply(&self, param: Param<T>) -> Param<T>;
}

impl<T: ParamValue + Display + PartialEq> Comparable<T> for Normalize<T> {
    fn apply(&self, param: Param<T>) -> Param<T> {
        param.normalized()
    }
}

pub trait Opaque<T> {
    fn apply(&self, param: Param<T>) -> Param<T> {
        param
    }
}

impl<T> Opaque<T> for &Normalize<T> {}
