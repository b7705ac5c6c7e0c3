use std::any::{TypeId, type_name};
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use batch_core::error::Remedy;
use batch_core::path;
use serde::Serialize;

use crate::secrets::{has_hidden_password, value_without_passwords};

/// A type that a job parameter can have: any that implements `FromStr`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a job parameter, because it cannot be parsed from the command line",
    label = "expected an owned type that implements `FromStr`",
    note = "implement `std::str::FromStr` for `{Self}`, or take a `String` and convert it in the job"
)]
pub trait ParamValue: Sized + 'static {
    /// Reads a value, or says what is wrong with the text.
    fn parse(text: &str) -> Result<Self, String>;
}

#[diagnostic::do_not_recommend]
impl<T: FromStr<Err: Display> + 'static> ParamValue for T {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|error: T::Err| error.to_string())
    }
}

/// How many values a parameter takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ParamKind {
    /// One, unless it has a default.
    Required,
    /// One or none.
    Optional,
    /// A `bool` that is true when the flag is given.
    Switch,
    /// Any number.
    List,
}

/// Checks a value's text and gives its one spelling.
type Refinement = Arc<dyn Fn(String) -> Result<String, String> + Send + Sync>;

/// A job parameter, as the command line and the dashboard show it.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct ParamSpec {
    /// Its name, with underscores.
    pub name: String,
    /// What it is for.
    pub help: String,
    /// The name of its values' type.
    #[serde(rename = "type")]
    pub type_name: &'static str,
    /// How many values it takes.
    pub kind: ParamKind,
    /// Its value when none is given.
    pub default: Option<String>,
    /// Whether it is part of the instance's identity.
    pub identifying: bool,
    /// For a secret, the environment variable that holds it.
    pub secret_variable: Option<String>,
    #[serde(skip)]
    pub(super) is_default_fixed: bool,
    #[serde(skip)]
    pub(super) is_path: bool,
    #[serde(skip)]
    refinements: Vec<Refinement>,
}

impl ParamSpec {
    /// The launcher's own flags, which no parameter may be named after.
    const RESERVED: [&str; 13] = [
        "database",
        "json",
        "set",
        "new_instance",
        "dry_run",
        "stop_after",
        "help",
        "config",
        "table_prefix",
        "jobs",
        "temporal",
        "task_queue",
        "external_workers",
    ];

    /// Its flag on the command line, without the dashes.
    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
    }

    pub(crate) fn is_reserved(&self) -> bool {
        Self::RESERVED.contains(&self.name.as_str())
    }

    pub(super) fn values(&self, given: Option<&Vec<String>>) -> Result<Vec<String>, String> {
        let from_environment = || std::env::var(self.secret_variable.as_ref()?).ok();
        let fallback = || {
            from_environment()
                .or_else(|| self.default.clone())
                .into_iter()
                .collect()
        };
        let values: Vec<String> = given
            .filter(|given| !given.is_empty())
            .cloned()
            .unwrap_or_else(fallback);
        let parameter = Remedy::Param(self.name.clone(), None);
        match (values.len(), self.kind, &self.secret_variable) {
            (0, ParamKind::Required, Some(variable)) => {
                return Err(format!(
                    "the secret `{}` is missing; set {variable} in the environment",
                    self.name
                ));
            }
            (0, ParamKind::Required, None) => {
                return Err(format!("the parameter {parameter} is missing"));
            }
            (2.., ParamKind::Required | ParamKind::Optional | ParamKind::Switch, _) => {
                return Err(format!("{parameter} takes one value"));
            }
            _ => {}
        }
        if values.iter().any(|value| has_hidden_password(value)) {
            return Err(format!(
                "the password in {parameter} was not stored; launch the job with its own command, or \
                 leave the password to PGPASSWORD or a secret"
            ));
        }
        let refine = |text: String| {
            self.refinements
                .iter()
                .try_fold(text.clone(), |text, refine| refine(text))
                .map_err(|why| match &self.secret_variable {
                    Some(variable) => {
                        format!("{variable} does not hold a valid {}", self.type_name)
                    }
                    None => format!(
                        "{:?} is not valid for {parameter}: {why}",
                        value_without_passwords(&text)
                    ),
                })
        };
        values.into_iter().map(refine).collect()
    }
}

impl fmt::Debug for ParamSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.type_name)
    }
}

/// Builds a job parameter whose values are of type `T`. It is what `#[param(..)]` refines.
#[must_use]
pub struct Param<T = ()>(ParamSpec, PhantomData<fn() -> T>);

impl Param {
    /// A required, identifying parameter. A `bool` is a switch, and a `PathBuf` is made absolute.
    pub fn new<T: ParamValue>(name: &str) -> Param<T> {
        let is_path = TypeId::of::<T>() == TypeId::of::<PathBuf>();
        let is_switch = TypeId::of::<T>() == TypeId::of::<bool>();
        let spec = ParamSpec {
            name: name.replace('-', "_"),
            help: String::new(),
            type_name: type_name::<T>()
                .split('<')
                .next()
                .and_then(|path| path.rsplit("::").next())
                .unwrap_or_default(),
            kind: if is_switch {
                ParamKind::Switch
            } else {
                ParamKind::Required
            },
            default: is_switch.then(|| false.to_string()),
            identifying: true,
            secret_variable: None,
            is_default_fixed: is_switch,
            is_path,
            refinements: Vec::new(),
        };
        Param(spec, PhantomData).refine(move |text| {
            if is_path {
                absolute(&text)
            } else {
                T::parse(&text).map(|_| text)
            }
        })
    }
}

impl<T: ParamValue> Param<T> {
    /// Refuses a value that fails this test, before the job starts.
    pub fn validate<E: Display>(
        self,
        test: impl Fn(&T) -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        self.refine(move |text| {
            test(&T::parse(&text)?)
                .map(|()| text)
                .map_err(|why| why.to_string())
        })
    }

    /// Stores each value as it prints, so that `007` and `7` are one instance. `#[job]` does this
    /// where the type allows.
    pub fn normalized(self) -> Self
    where
        T: Display + PartialEq,
    {
        self.refine(|text| {
            let value = T::parse(&text)?;
            let printed = value.to_string();
            Ok(if T::parse(&printed).is_ok_and(|again| again == value) {
                printed
            } else {
                text
            })
        })
    }
}

impl<T> Param<T> {
    /// Says what it is for.
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = help.into();
        self
    }

    /// Lets it be left out.
    pub fn optional(mut self) -> Self {
        self.0.kind = ParamKind::Optional;
        self.0.default = None;
        self
    }

    /// Lets it be given any number of times.
    pub fn list(mut self) -> Self {
        self.0.kind = ParamKind::List;
        self.0.default = None;
        self
    }

    /// Its value when none is given, as it would be typed. It may differ between launches, as
    /// today's date does.
    pub fn default(mut self, value: impl Display) -> Self {
        // A secret has none, since a default is shown in the help.
        self.0.default = self.0.secret_variable.is_none().then(|| value.to_string());
        self.0.is_default_fixed = false;
        self
    }

    /// A default that changes only with the program. If it does change, the command that began an
    /// unfinished instance is refused, where it would begin another. `#[param(default = ..)]` uses
    /// this for a literal or a constant.
    pub fn fixed_default(self, value: impl Display) -> Self {
        let mut param = self.default(value);
        param.0.is_default_fixed = true;
        param
    }

    /// With `false`, another value still means the same instance. Default `true`.
    pub fn identifying(mut self, identifying: bool) -> Self {
        self.0.identifying = identifying && self.0.secret_variable.is_none();
        self
    }

    /// Takes it from the environment variable `BATCH_<NAME>`. It never identifies, and is never
    /// stored or shown.
    pub fn secret(self) -> Self {
        let variable = format!("BATCH_{}", self.0.name.to_uppercase());
        self.secret_from(variable)
    }

    /// As [`secret`](Self::secret), from this variable.
    pub fn secret_from(mut self, variable: impl Into<String>) -> Self {
        self.0.secret_variable = Some(variable.into());
        self.0.identifying = false;
        self.0.default = None;
        self
    }

    fn refine(
        mut self,
        refinement: impl Fn(String) -> Result<String, String> + Send + Sync + 'static,
    ) -> Self {
        self.0.refinements.push(Arc::new(refinement));
        self
    }
}

impl<T> From<Param<T>> for ParamSpec {
    fn from(param: Param<T>) -> Self {
        param.0
    }
}

/// One spelling of a path, which need not exist. `-` stands for standard input.
fn absolute(text: &str) -> Result<String, String> {
    if text == "-" {
        return Ok(text.to_owned());
    }
    path::refuse_url(Path::new(text)).map_err(|error| error.to_string())?;
    let mut path = PathBuf::new();
    for component in std::path::absolute(Path::new(text))
        .map_err(|error| error.to_string())?
        .components()
    {
        if component == Component::ParentDir {
            // The parent of a link is its target's parent.
            path = if path.is_symlink() {
                path.canonicalize().unwrap_or(path)
            } else {
                path
            };
            path.pop();
        } else {
            path.push(component);
        }
    }
    path.into_os_string()
        .into_string()
        .map_err(|_| "the full path is not valid Unicode".to_owned())
}
