//! Keeping secrets and passwords out of all text that is stored or shown.

mod url;

use std::cmp::Reverse;
use std::fmt;

use serde_json::Value;
pub(crate) use url::{has_hidden_password, value_without_passwords, without_passwords};

/// A part of a secret that is shorter than this would be found in too much other text.
const MIN_PART: usize = 6;

/// Secret values, in each spelling that formatting, quoting or trimming gives them.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        self.add_spellings(secret);
        self.add_spellings(secret.trim());
        self.add_spellings(&secret.split_whitespace().collect::<Vec<_>>().join(" "));
        secret
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= MIN_PART)
            .for_each(|line| self.add_spellings(line));
        self.add_passwords_of(secret);
    }

    /// For a value that may be a URL, whose password is secret also where it turns up alone.
    pub fn add_passwords_of(&mut self, value: &str) {
        for password in url::passwords_of_value(value)
            .into_iter()
            .filter(|password| password.len() >= MIN_PART)
        {
            self.add_spellings(&value[password]);
        }
    }

    fn add_spellings(&mut self, secret: &str) {
        let unquoted = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
        let debug = unquoted(format!("{secret:?}"));
        let spellings = [
            unquoted(format!("{debug:?}")),
            debug,
            unquoted(Value::from(secret).to_string()),
            secret.escape_default().to_string(),
            secret.replace('\'', "''"),
            secret.replace('"', "\"\""),
            secret.to_owned(),
        ];
        self.0.extend(
            spellings
                .into_iter()
                .filter(|spelling| !spelling.trim().is_empty()),
        );
        // The longest first, so that none is left in pieces.
        self.0
            .sort_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
        self.0.dedup();
    }

    /// The text without these secrets, and without the password of any URL.
    pub fn mask(&self, text: &str) -> String {
        // Masking twice must change nothing, whatever the secrets are.
        let mut parts = vec![text];
        for secret in std::iter::once(MASK).chain(self.0.iter().map(String::as_str)) {
            parts = parts
                .into_iter()
                .flat_map(|part| part.split(secret))
                .collect();
        }
        without_passwords(&parts.join(MASK))
    }

    /// For a name that is only compared: itself or, if it holds a secret, its hash.
    pub fn conceal(&self, name: &str) -> String {
        if self.mask(name) == name {
            name.to_owned()
        } else {
            format!("{:032x}", xxhash_rust::xxh3::xxh3_128(name.as_bytes()))
        }
    }
}

const MASK: &str = "[secret]";

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

/// Hides the password of every URL in each string of a JSON value.
pub(crate) fn hide_passwords(value: &mut Value) {
    match value {
        Value::String(text) => *text = without_passwords(text),
        Value::Array(values) => values.iter_mut().for_each(hide_passwords),
        Value::Object(fields) => fields.values_mut().for_each(hide_passwords),
        _ => {}
    }
}
