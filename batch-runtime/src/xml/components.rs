//! What a file can refer to by name.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use super::erased::{self, AnyReader, AnyWriter};
use super::flow::{ExitStatus, Outcome};
use super::step::{Chunking, Launch, Ran};
use crate::{
    ConstraintViolation, Context, Db, Errors, Job, ParamSpec, ParseError, Processor, Reader,
    Result, StepContext, Storable, Tasklet, Transient, Writer, by_ref, pass_through,
};

/// The classes that stand for every error.
pub(super) const ANY_ERROR: [&str; 2] = ["java.lang.Exception", "java.lang.Throwable"];

/// The parts that XML job definitions are made of, by name.
///
/// Each is registered as a function that makes it from the running [`Job`], and so from the job's
/// parameters.
///
/// ```
/// use batch_runtime::{Param, prelude::*, xml::Components};
///
/// let components = Components::new()
///     .reader("numbers", |job| Ok(IterReader::new(1..=job.parameter::<u32>("count")?)))
///     .param(Param::new::<u32>("count"))
///     .processor("square", |_| Ok(|number: &u32, _: &StepContext| Ok(Some(u64::from(*number).pow(2)))))
///     .writer::<u64, _>("nowhere", |_| Ok(Discard));
///
/// let mut jobs = components.parse(
///     r#"<job id="squares">
///          <step id="all">
///            <tasklet><chunk reader="numbers" processor="square" writer="nowhere" commit-interval="2"/></tasklet>
///          </step>
///        </job>"#,
/// )?;
/// let launcher = JobLauncher::new(JobRepository::open(":memory:")?);
/// let execution = launcher.run(JobRequest::of(jobs.remove(0)).param("count", 5))?;
/// assert_eq!(execution.steps[0].written, 5);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Components {
    pub(super) all: Vec<Component>,
    /// The parameters of every job.
    pub(super) params: Vec<ParamSpec>,
}

#[derive(Clone)]
pub(super) struct Component {
    pub name: String,
    pub kind: Kind,
    pub params: Vec<ParamSpec>,
}

#[derive(Clone)]
pub(super) enum Kind {
    /// With the way to run it without a processor.
    Reader(Endpoint, Arc<RunChunks>),
    Processor {
        input: ItemType,
        output: ItemType,
        run: Arc<RunChunks>,
    },
    Writer(Endpoint),
    Tasklet {
        sets_status: bool,
        run: Arc<RunTasklet>,
    },
    Decider(Arc<Decide>),
    Error(Errors),
}

pub(super) type RunChunks = dyn Fn(&Launch<'_>, &Chunking) -> Result<Ran> + Send + Sync;
pub(super) type RunTasklet = dyn Fn(&Launch<'_>) -> Result<Ran> + Send + Sync;
pub(super) type Decide = dyn Fn(&Job, &Db, &Outcome) -> Result<ExitStatus> + Send + Sync;
type Make<T> = Box<dyn Fn(&Job) -> Result<T> + Send + Sync>;

#[derive(Clone, Copy)]
pub(super) struct ItemType {
    pub id: TypeId,
    pub name: &'static str,
}

impl ItemType {
    fn of<T: 'static>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            name: type_name::<T>(),
        }
    }
}

/// Makes a reader or a writer, for a caller that knows its item type.
#[derive(Clone)]
pub(super) struct Endpoint {
    pub item: ItemType,
    make: Arc<dyn Any + Send + Sync>,
}

impl Endpoint {
    pub fn make<T: 'static>(&self, job: &Job) -> Result<T> {
        self.make
            .downcast_ref::<Make<T>>()
            .context("the item types differ")?(job)
    }
}

impl Components {
    /// No components but the built-in errors: `ParseError`, `ConstraintViolation`, `Transient`, and
    /// `java.lang.Exception` or `java.lang.Throwable` for any.
    pub fn new() -> Self {
        Self::default()
    }

    /// For `<chunk reader="..">`.
    pub fn reader<R: Reader + 'static>(
        self,
        name: &str,
        make: impl Fn(&Job) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        let make: Make<AnyReader<R::Item>> = Box::new(move |job| make(job).map(erased::reader));
        let endpoint = Endpoint {
            item: ItemType::of::<R::Item>(),
            make: Arc::new(make),
        };
        self.add(
            name,
            Kind::Reader(endpoint, run_chunks(|_| Ok(pass_through::<R::Item>()))),
        )
    }

    /// For `<chunk processor="..">`. `None` filters the item out. The item is borrowed, so that any
    /// file may retry it.
    pub fn processor<In: Send + 'static, Out: Send + 'static, F>(
        self,
        name: &str,
        make: impl Fn(&Job) -> Result<F> + Send + Sync + 'static,
    ) -> Self
    where
        F: Fn(&In, &StepContext) -> Result<Option<Out>> + 'static,
    {
        let run = run_chunks(move |job| make(job).map(by_ref));
        self.add(
            name,
            Kind::Processor {
                input: ItemType::of::<In>(),
                output: ItemType::of::<Out>(),
                run,
            },
        )
    }

    /// For `<chunk writer="..">`. Name the item type of a writer that takes many:
    /// `.writer::<Book, _>(..)`.
    pub fn writer<T: 'static, W: Writer<T> + 'static>(
        self,
        name: &str,
        make: impl Fn(&Job) -> Result<W> + Send + Sync + 'static,
    ) -> Self {
        let make: Make<AnyWriter<T>> = Box::new(move |job| make(job).map(erased::writer));
        self.add(
            name,
            Kind::Writer(Endpoint {
                item: ItemType::of::<T>(),
                make: Arc::new(make),
            }),
        )
    }

    /// For `<tasklet ref="..">`: a [`Tasklet`], such as a `#[step]`'s `name::step(..)`. If its
    /// value is an [`ExitStatus`], the step's transitions match that in place of `COMPLETED`.
    pub fn tasklet<T: Storable + 'static>(
        self,
        name: &str,
        make: impl Fn(&Job) -> Result<Tasklet<'static, T>> + Send + Sync + 'static,
    ) -> Self {
        let run = Arc::new(move |launch: &Launch<'_>| launch.tasklet(make(launch.job)?));
        self.add(
            name,
            Kind::Tasklet {
                sets_status: TypeId::of::<T>() == TypeId::of::<ExitStatus>(),
                run,
            },
        )
    }

    /// For `<decision decider="..">`. It is told how the step before it ended. Its answer is
    /// stored, so a restart takes the same branch, unless that branch fails the job at once.
    pub fn decider<S: Into<ExitStatus>>(
        self,
        name: &str,
        decide: impl Fn(&Job, &Db, &Outcome) -> Result<S> + Send + Sync + 'static,
    ) -> Self {
        self.add(
            name,
            Kind::Decider(Arc::new(move |job, db, before| {
                decide(job, db, before).map(Into::into)
            })),
        )
    }

    /// For `<include class="..">` and `<exclude class="..">`. The name may be that of a Java class.
    pub fn error(self, name: &str, errors: Errors) -> Self {
        self.add(name, Kind::Error(errors))
    }

    /// Declares a parameter of the component that was registered last: each job that uses the
    /// component has it as a flag. Before any component, it declares one for every job.
    pub fn param(mut self, param: impl Into<ParamSpec>) -> Self {
        self.all
            .last_mut()
            .map_or(&mut self.params, |last| &mut last.params)
            .push(param.into());
        self
    }

    fn add(mut self, name: &str, kind: Kind) -> Self {
        self.all.push(Component {
            name: name.to_owned(),
            kind,
            params: Vec::new(),
        });
        self
    }

    /// These components followed by the built-in ones, which they may hide.
    pub(super) fn with_built_in(&self) -> Self {
        let all = self
            .clone()
            .error("ParseError", Errors::of::<ParseError>())
            .error("ConstraintViolation", Errors::of::<ConstraintViolation>())
            .error("Transient", Errors::of::<Transient>());
        ANY_ERROR
            .iter()
            .fold(all, |all, name| all.error(name, Errors::any()))
    }

    pub(super) fn check_names(&self) -> Result<()> {
        let mut names = std::collections::HashSet::new();
        match self
            .all
            .iter()
            .find(|component| !names.insert(&component.name))
        {
            Some(second) => Err(format!(
                "the program registers two components as `{}`; rename one",
                second.name
            )
            .into()),
            None => Ok(()),
        }
    }
}

fn run_chunks<P: Processor>(
    make: impl Fn(&Job) -> Result<P> + Send + Sync + 'static,
) -> Arc<RunChunks> {
    Arc::new(move |launch, chunking| launch.chunks(make(launch.job)?, chunking))
}

impl Kind {
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Reader(..) => "reader",
            Self::Processor { .. } => "processor",
            Self::Writer(_) => "writer",
            Self::Tasklet { .. } => "tasklet",
            Self::Decider(_) => "decider",
            Self::Error(_) => "error class",
        }
    }
}

impl fmt::Debug for Components {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(
                self.all
                    .iter()
                    .map(|component| (&component.name, component.kind.noun())),
            )
            .finish()
    }
}
