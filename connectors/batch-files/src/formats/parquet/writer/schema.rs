//! Settles the columns of an output. A column's type is the first of these: the declared one, that
//! of its field, the one that it had in the step's last run, or one that holds all its values.

use batch_core::error::Result;
use batch_core::record::{Rows, Value};
use batch_core::store::ObjectReader;

use super::convert::FinalColumn;
use super::infer::Inferred;
use super::types::ParquetType;
use crate::formats::parquet::PLACEHOLDER;
use crate::formats::spool;

/// The labels of a column without a type: before it has had a value, and after.
const ALL_NULL: &str = "null";
pub(super) const UNTYPED: &str = "any";

/// What is known of a column's type.
pub(super) enum State {
    AllNull,
    /// Its values are spooled as they come, and decide at the end.
    Open(Inferred),
    /// Its values are checked as they come, and spooled in their stored form.
    Fixed(ParquetType),
}

impl State {
    fn of(label: &str) -> Self {
        match ParquetType::from_label(label) {
            Some(own) => Self::Fixed(own),
            None if label == ALL_NULL => Self::AllNull,
            None => Self::Open(Inferred::of(label)),
        }
    }
}

#[derive(Default)]
pub(super) struct OutputSchema {
    pub declared: Vec<(String, ParquetType)>,
    /// Each column as its label, a space and its name. Checkpoints and the last run have this form.
    pub columns: Vec<String>,
    pub states: Vec<State>,
    last_run: Vec<String>,
}

fn split(columns: &[String]) -> impl Iterator<Item = (&str, &str)> {
    columns.iter().filter_map(|column| column.split_once(' '))
}

fn join(own: Option<ParquetType>, otherwise: &str, name: &str) -> String {
    own.map_or_else(
        || format!("{otherwise} {name}"),
        |own| format!("{own} {name}"),
    )
}

impl OutputSchema {
    /// Goes on from `columns`.
    pub fn resume(&mut self, last_run: &[String]) {
        self.last_run = last_run.to_vec();
        self.states = split(&self.columns)
            .map(|(label, _)| State::of(label))
            .collect();
    }

    pub fn names(&self) -> Vec<String> {
        split(&self.columns)
            .map(|(_, name)| name.to_owned())
            .collect()
    }

    /// Takes the columns of the first item, and declared ones that it lacks.
    pub fn begin(&mut self, mut names: Vec<String>, fields: &Rows) {
        for (name, _) in &self.declared {
            if !names.contains(name) {
                names.push(name.clone());
            }
        }
        let column = |name: &String| {
            let own = self
                .declared_type(name)
                .or_else(|| ParquetType::of_field(fields, name));
            join(own, ALL_NULL, name)
        };
        self.columns = names.iter().map(column).collect();
        self.resume(&self.last_run.clone());
    }

    /// Takes the first item that has a value for a column. A field that was left out of the items
    /// before it shows its type only now.
    pub fn take_first_value(&mut self, index: usize, name: &str, fields: &Rows) {
        let own = ParquetType::of_field(fields, name).or_else(|| self.last_type(name));
        self.columns[index] = join(own, UNTYPED, name);
        self.states[index] = own.map_or_else(|| State::of(UNTYPED), State::Fixed);
    }

    fn declared_type(&self, name: &str) -> Option<ParquetType> {
        let found = self.declared.iter().rfind(|(own, _)| own == name);
        found.map(|(_, own)| *own)
    }

    /// A run with other columns wrote other data, whose types say nothing about these.
    fn last_type(&self, name: &str) -> Option<ParquetType> {
        let (label, _) = split(&self.last_run).find(|(_, own)| *own == name)?;
        let sorted_names = |columns| {
            let mut names: Vec<&str> = split(columns).map(|(_, name)| name).collect();
            names.sort_unstable();
            names
        };
        ParquetType::from_label(label)
            .filter(|_| sorted_names(&self.last_run) == sorted_names(&self.columns))
    }

    /// Lets the values of all files decide the open columns.
    pub fn survey(&mut self, files: &mut dyn Iterator<Item = Result<ObjectReader>>) -> Result<()> {
        let is_open = |state: &State| matches!(state, State::Open(own) if own.depends_on_values());
        if !self.states.iter().any(is_open) {
            return Ok(());
        }
        let mut widen = |value: Option<(usize, Value<'_>)>| {
            if let Some((index, value)) = value
                && let Some(State::Open(own)) = self.states.get_mut(index)
            {
                own.widen(value);
            }
            Ok(())
        };
        for file in files {
            spool::scan(file?, &mut widen)?;
        }
        Ok(())
    }

    /// The columns of every file, and what the next run is to know of them.
    pub fn settle(&mut self, last_run: &[String]) -> (Vec<FinalColumn>, Vec<String>) {
        self.last_run = last_run.to_vec();
        let mut layout = Vec::new();
        let mut remembered = Vec::new();
        for ((label, name), state) in split(&self.columns).zip(&self.states) {
            let own = match state {
                State::Fixed(own) => Some(*own),
                State::AllNull => self.last_type(name),
                // Another partition may have ended since the column had its first value.
                State::Open(own) if label == UNTYPED => self.last_type(name).or(own.result()),
                // Format version 1 began it, before it could be declared.
                State::Open(own) => self.declared_type(name).or(own.result()),
            };
            remembered.push(join(own, ALL_NULL, name));
            layout.push(FinalColumn {
                name: name.to_owned(),
                own: own.unwrap_or(ParquetType::Text),
                is_fitted: matches!(state, State::Fixed(_)),
            });
        }
        (layout, remembered)
    }

    /// The columns of an output without items. `is_complete` says that all are declared.
    pub fn without_items(&self, last_run: &[String], is_complete: bool) -> Vec<FinalColumn> {
        let known = split(last_run).filter(|_| !is_complete);
        let known = known.map(|(label, name)| (name, ParquetType::from_label(label)));
        let declared = self.declared.iter().map(|(name, _)| (name.as_str(), None));
        let column = |name: &str, own: Option<ParquetType>| FinalColumn {
            name: name.to_owned(),
            own: self
                .declared_type(name)
                .or(own)
                .unwrap_or(ParquetType::Text),
            is_fitted: true,
        };
        let mut layout: Vec<FinalColumn> = Vec::new();
        for (name, own) in known.chain(declared) {
            if layout.iter().all(|column| column.name != name) {
                layout.push(column(name, own));
            }
        }
        if layout.is_empty() {
            layout.push(column(PLACEHOLDER, None));
        }
        layout
    }
}
