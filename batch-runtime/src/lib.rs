#![doc = include_str!("../README.md")]

// Each module imports only from those above it; the blank lines keep this order.
mod secrets;

mod fault;

mod repository;

mod built_in;

mod step;

mod job;

mod control;

mod io;

pub mod connector;

#[cfg(feature = "dashboard")]
pub mod dashboard;
#[cfg(feature = "temporal")]
mod temporal;
#[cfg(feature = "xml")]
pub mod xml;

mod cli;
pub mod testing;

#[doc(hidden)]
#[path = "macro_support.rs"]
pub mod __private;

pub use batch_core::db::{Database, Db};
pub use batch_core::error::{
    BoxError, ConstraintViolation, Context, Error, Failure, ParseError, Phase, Result, Transient,
};
pub use batch_core::item::{
    Access, Chunk, Counts, Effects, Frame, Ignored, Origin, OutputClaim, ReadChunk, ReadSetup,
    Reader, Source, StepContext, Summary, WriteSetup, Writer,
};
pub use batch_core::record::{Columns, Row, Storable};
pub use batch_files::{FileReader, FileWriter, Footer, Slice, TotalsWriter};
pub use batch_macros::{job, step};
#[cfg(feature = "postgres")]
pub use batch_postgres::{PostgresExt, tokio_postgres};
pub use batch_sqlite::{SqliteExt, rusqlite};
pub use cli::{CommandLine, launch};
pub use control::{JobExplorer, JobHandle, JobLauncher, JobOperator, JobRegistry};
pub use fault::{Backoff, Errors, RetryPolicy, RetryTemplate, SkipLimit, SkipPolicy, StopSignal};
pub use io::everyday::*;
pub use io::{Grouped, KeyRange};
pub use job::{Job, JobDefinition, JobRequest, Param, ParamKind, ParamSpec, ParamValue};
pub use repository::{
    ExecutionFilter, FailureKind, JobExecution, JobInstance, JobRepository, LaunchError,
    Parameters, Pruned, Skip, SkipFilter, SkipGroup, Status, StepExecution, Timings,
};
pub use step::{
    ChunkSize, ChunkStep, Listener, NoReader, NoWriter, Partitioned, Plan, Processor, Progress,
    Repeat, Settings, State, Step, StepFailure, StepReport, Tasklet, by_ref, by_value,
    pass_through, stateful_by_ref, stateful_by_value,
};
#[cfg(feature = "temporal")]
pub use temporal::Temporal;
#[cfg(feature = "async")]
pub use {
    fault::{block_on, timeout},
    step::{async_by_ref, async_by_value},
};

/// What most jobs need: `use batch_runtime::prelude::*`.
pub mod prelude {
    pub use batch_macros::{job, step};

    #[cfg(feature = "postgres")]
    pub use crate::PostgresExt;
    pub use crate::io::everyday::*;
    pub use crate::{
        Backoff, ChunkSize, ChunkStep, ConstraintViolation, Context, Database, Db, Error, Errors,
        Failure, Job, JobDefinition, JobExecution, JobExplorer, JobLauncher, JobOperator,
        JobRegistry, JobRepository, JobRequest, LaunchError, Listener, ParseError, Partitioned,
        Phase, Plan, Reader, Repeat, Result, RetryPolicy, RetryTemplate, SkipLimit, SkipPolicy,
        SqliteExt, Status, StepContext, StepReport, Tasklet, Transient, Writer,
    };
}
