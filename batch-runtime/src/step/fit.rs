//! The bounds that join a reader and a writer to a step. They add nothing to [`Reader`] and
//! [`Writer`] but one compile error in the user's terms.

use batch_core::item::{Reader, Writer};

/// A reader of `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a reader of the `{T}` that this step takes",
    label = "expected a reader of `{T}`",
    note = "the reader's items must have the type of the step function's first parameter; change one of them",
    note = "files and queries give any item that has `#[derive(Deserialize)]`; a collection needs `IterReader::new(items)`"
)]
pub trait ReaderOf<T, Rival> {
    /// `Self`.
    type Same;

    /// Gives itself.
    fn same(self) -> Self::Same;
}

/// A writer of `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot write the `{T}` that this step gives",
    label = "expected a writer of `{T}`",
    note = "return what the writer takes, or convert it with `.map(..)` before `.write(..)`",
    note = "`TableWriter` and the file writers take any item that has `#[derive(Serialize)]`"
)]
pub trait WriterOf<T, Rival> {
    /// `Self`.
    type Same;

    /// Gives itself.
    fn same(self) -> Self::Same;
}

/// Implemented by nothing.
pub trait Never {}

/// With a rival that never applies, the compiler tests an impl's bounds before it picks that impl.
/// For a misfit `Same` then stays unknown, and so `job.run` does not report it a second time.
macro_rules! fits {
    ($name:ident, $rival:ty, $($bound:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<T, Part: $($bound)*> $name<T, $rival> for Part {
            type Same = Self;

            fn same(self) -> Self {
                self
            }
        }
    };
}

fits!(ReaderOf, (), Reader<Item = T>);
fits!(ReaderOf, bool, Never);
fits!(WriterOf, (), Writer<T>);
fits!(WriterOf, bool, Never);

/// What a step has once it is given a reader.
#[diagnostic::on_unimplemented(
    message = "this step has no reader",
    label = "add `.read(..)`, as in `.read(CsvReader::new(path))`"
)]
pub trait HasReader<T>: Reader<Item = T> {}

#[diagnostic::do_not_recommend]
impl<T, R: Reader<Item = T>> HasReader<T> for R {}

/// What a step has once it is given a writer.
#[diagnostic::on_unimplemented(
    message = "this step has no writer",
    label = "add `.write(..)`, as in `.write(TableWriter::new(\"books\"))`",
    note = "a step that only checks or totals its input ends in `.write(Discard)`"
)]
pub trait HasWriter<T>: Writer<T> {}

#[diagnostic::do_not_recommend]
impl<T, W: Writer<T>> HasWriter<T> for W {}
