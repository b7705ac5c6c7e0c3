//! Names that could meet the generated code's, and attributes that must be kept.

#![deny(warnings, missing_docs)]
#![forbid(unsafe_code)]

use batch_runtime::{Discard, IterReader, JobLauncher, JobRegistry, JobRepository, Status, testing::TestJob};

/// Nothing is in scope here, and the usual names mean something else.
#[no_implicit_prelude]
pub mod hostile {
    #![allow(dead_code, non_camel_case_types)]

    struct Result;
    struct Option;
    struct Ok;
    struct Some;
    struct Error;
    struct str;
    mod core {}
    mod std {}

    /// Its parameters are named like the generated locals.
    #[::batch_runtime::step(chunk = 2, retry = ::batch_runtime::Transient, skip = ::std::env::VarError::NotPresent, skip_limit = 1)]
    #[must_use]
    pub fn step(item: u32, db: u32, context: u32, state: u32, step: u32) -> u32 {
        item + db + context + state + step
    }

    /// One parameter is named after the job.
    #[::batch_runtime::job]
    pub fn request(_: &::batch_runtime::Job, job: u32, request: ::std::string::String, value: ::std::vec::Vec<u32>) {
        let _ = (job, request, value);
    }
}

mod raw {
    use batch_runtime::prelude::*;

    #[step]
    pub(crate) fn r#move(r#type: u32, context: &StepContext) -> String {
        format!("{}{}", context.step_name(), r#type)
    }

    #[job]
    pub(super) fn r#loop(job: &Job, r#in: u32) -> Result<()> {
        assert_eq!(job.run(r#move::step(r#in))?, "move1");
        Ok(())
    }
}

macro_rules! scaling {
    ($(#[$meta:meta])* $vis:vis $name:ident, $job:ident, $item:ty, $db:ty, $size:expr, $error:ty, $limit:literal, $wait:literal, $flag:ty) => {
        $(#[$meta])*
        #[batch_runtime::step(chunk = $size, skip = $error, skip_limit = $limit, retry = [$error], backoff = fixed($wait))]
        $vis fn $name(item: $item, _db: $db, factor: usize) -> Option<usize> {
            item.len().checked_mul(factor)
        }

        #[batch_runtime::job]
        fn $job(job: &batch_runtime::Job, factor: $flag) -> batch_runtime::Result<()> {
            let step = $name::step(factor.unwrap_or(1)).read(IterReader::new([String::new()]));
            job.run(step.write(Discard)).map(drop)
        }
    };
}

scaling!(#[inline] pub(crate) scale, scales, &str, &batch_runtime::Db, 1 + 1, batch_runtime::ParseError, 5, "1ms", Option<usize>);

#[batch_runtime::step]
#[cfg(any())]
fn absent(_: NoSuchType) {}

#[batch_runtime::job]
#[cfg(any())]
fn absent_job(_: &NoSuchType) {}

#[batch_runtime::step]
#[deprecated = "declaring it must not warn"]
#[allow(non_snake_case)]
fn Old(#[allow(unused_variables)] Unused: u32) {}

#[batch_runtime::job]
#[deprecated = "declaring it must not warn"]
fn old_job(_: &batch_runtime::Job) {}

fn main() -> batch_runtime::Result<()> {
    #[batch_runtime::step]
    const fn local() -> u8 {
        1
    }

    assert_eq!(TestJob::new()?.run_step(local::step())?, 1);
    let step = hostile::step::step(1, 2, 3, 4).read(IterReader::new([1])).write(Discard);
    assert_eq!(TestJob::new()?.run_step(step)?.written, 1);
    #[expect(deprecated)]
    let _old = Old::step(1);

    let launcher = JobLauncher::new(JobRepository::open(":memory:")?);
    for request in [hostile::request::request(1, "text", [2]), raw::r#loop::request(1), scales::request(None)] {
        assert_eq!(launcher.run(request)?.status, Status::Completed);
    }
    let registry = JobRegistry::discover()?;
    assert_eq!(
        registry.jobs().map(batch_runtime::JobDefinition::name).collect::<Vec<_>>(),
        ["loop", "old_job", "request", "scales"]
    );
    assert_eq!(raw::r#loop::definition().params()[0].name, "in");
    Ok(())
}
