//! The text form of checkpoints, state and step results.
//!
//! It is RON, because JSON cannot bring back NaN, infinity, `Some(None)` or a map with compound
//! keys.

use std::any::type_name;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Remedy, Result};

/// A value that the repository can keep between runs.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in the job repository",
    label = "a restart must be able to bring this value back",
    note = "add `#[derive(Serialize, Deserialize)]` to `{Self}`"
)]
pub trait Storable: Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Storable for T {}

/// A value as it is stored.
pub fn to_text<T: Serialize>(value: &T) -> Result<String> {
    ron::to_string(value)
        .with_context(|| format!("a `{}` cannot be stored", type_name::<T>()))
        .map_err(Error::fatal)
}

/// The value that was stored as this text.
pub fn from_text<T: DeserializeOwned>(text: &str) -> Result<T> {
    ron::from_str(text).map_err(|error| {
        let name = type_name::<T>();
        let message = format!(
            "the stored value cannot be read as a `{name}` ({error}); give the type the shape it \
             was stored with, or begin again with {new_instance}",
            new_instance = Remedy::NewInstance
        );
        Error::msg(message).fatal()
    })
}

/// Whether two values are stored alike.
pub fn is_same<T: Serialize>(first: &T, second: &T) -> bool {
    matches!((to_text(first), to_text(second)), (Ok(first), Ok(second)) if first == second)
}
