mod array;
mod lines;
mod scan;

use std::collections::BTreeMap;

pub use array::{JsonArray, JsonReader, JsonWriter};
pub use lines::{JsonLines, JsonLinesReader, JsonLinesWriter};
use serde::de::IgnoredAny;

use super::absent_fields::AbsentFields;

/// How the option shows in a checkpoint.
fn decimals_option(quotes_decimals: bool) -> &'static str {
    if quotes_decimals {
        ", decimals as strings"
    } else {
        ""
    }
}

/// Notes which fields a record has.
#[inline]
fn watch(absent: &mut AbsentFields, record: &str) {
    if absent.is_watching() {
        see_keys(absent, record);
    }
}

fn see_keys(absent: &mut AbsentFields, record: &str) {
    let string_before = |colon| {
        let key = record[..colon].trim_ascii_end().strip_suffix('"')?;
        let quote = key.bytes().rposition(|byte| byte == b'"')?;
        Some(&key[quote + 1..])
    };
    let likely = memchr::memchr_iter(b':', record.as_bytes()).filter_map(string_before);
    absent.see(likely, |tell| {
        let members = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(record);
        members.unwrap_or_default().keys().for_each(|key| tell(key));
    });
}
