use batch_core::db::Db;
use batch_core::error::Result;
use batch_core::record::{Storable, stored};

/// How to divide a step's input. It is worked out when the step first starts, and stored.
#[must_use]
pub struct Plan<'a, T> {
    pub(super) make: Box<MakeParts<'a, T>>,
    /// Completes parts that an earlier release has stored.
    pub(crate) upgrade: Option<fn(&mut [T])>,
}

type MakeParts<'a, T> = dyn FnMut(&Db) -> Result<Vec<T>> + 'a;

impl<'a, T> Plan<'a, T> {
    /// The parts that this function gives. It may query the job's database.
    pub fn new(make: impl FnMut(&Db) -> Result<Vec<T>> + 'a) -> Self {
        Self {
            make: Box::new(make),
            upgrade: None,
        }
    }

    /// These parts.
    pub fn of(parts: impl IntoIterator<Item = T> + 'a) -> Self {
        let mut parts = Some(parts);
        Self::new(move |_| Ok(parts.take().into_iter().flatten().collect()))
    }
}

impl<T: Storable> Plan<'_, T> {
    /// Each part of the stored plan, as it is stored.
    pub(super) fn parts_of(&self, plan: &str) -> Result<Vec<String>> {
        let texts: Vec<String> = stored::from_text(plan)?;
        let Some(upgrade) = self.upgrade else {
            return Ok(texts);
        };
        let parts = texts.iter().map(|text| stored::from_text(text));
        let mut parts = parts.collect::<Result<Vec<T>>>()?;
        upgrade(&mut parts);
        parts.iter().map(stored::to_text).collect()
    }
}
