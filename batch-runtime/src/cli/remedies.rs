//! The ways forward, as they are typed.

use batch_core::error::Remedy;

use super::output::shell_word;

pub(super) fn as_typed(remedy: &Remedy) -> String {
    match remedy {
        Remedy::NewInstance => "--new-instance".to_owned(),
        Remedy::Set(setting) => format!("`--set {}`", shell_word(setting)),
        Remedy::Param(name, value) => {
            let value = value
                .as_deref()
                .map(|value| format!(" {}", shell_word(value)));
            format!("--{}{}", name.replace('_', "-"), value.unwrap_or_default())
        }
        Remedy::Stop(execution) => format!("`stop {execution}`"),
        Remedy::Abandon(execution) => format!("`abandon {execution}`"),
        Remedy::Skips => "the `skips` command".to_owned(),
        Remedy::Schema => "`schema`, given this --database".to_owned(),
    }
}
