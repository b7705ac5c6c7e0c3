//! Keys in a database where each value has a type of its own, as in SQLite.

use batch_core::db::Db;
use batch_core::error::Result;
use batch_core::record::{Rows, Value};

use super::Pages;
use crate::io::database::key::{KeyBounds, KeyPart};

impl Pages {
    /// SQLite hands a condition down to each arm of a compound query, where a text column turns
    /// `<= 10` into `<= '10'` and so drops rows. It merges the arms into the outer query only if
    /// their affinities agree.
    pub(super) fn may_mix_affinities(&self, db: &Db) -> Result<bool> {
        let plan = self.plan(db, &KeyBounds::default())?;
        let has = |words: &[&str]| words.iter().any(|word| plan.contains(word));
        Ok(has(&["CO-ROUTINE", "MATERIALIZE", "SUBQUERY"])
            && has(&["UNION", "INTERSECT", "EXCEPT", "RECURSIVE"]))
    }

    /// A checkpoint of format version 1 has bytes also for text that is not UTF-8. The row tells
    /// which it was.
    pub fn restore_raw_text(&self, db: &Db, bounds: &mut KeyBounds) -> Result<()> {
        for key in [&mut bounds.last, &mut bounds.upper].into_iter().flatten() {
            for (part, name) in key.iter_mut().zip(&self.names) {
                let (KeyPart::Bytes(bytes), true) = (&*part, self.dialect.has_dynamic_types())
                else {
                    continue;
                };
                let blob = format!(
                    "x'{}'",
                    bytes
                        .iter()
                        .map(|byte| format!("{byte:02x}"))
                        .collect::<String>()
                );
                let has_row = |value: &str| {
                    let sql = |from: &str| format!("SELECT 1 {from} AND {name} = {value} LIMIT 1");
                    self.ask(db, &KeyBounds::default(), sql)
                        .map(|rows| !rows.is_empty())
                };
                if str::from_utf8(bytes).is_err()
                    && !has_row(&blob)?
                    && has_row(&format!("{blob} || ''"))?
                {
                    *part = KeyPart::RawText(bytes.clone());
                }
            }
        }
        Ok(())
    }

    pub(super) fn is_raw_text(&self, rows: &Rows, row: usize, part: usize) -> bool {
        self.dialect.has_dynamic_types()
            && matches!(rows.get(row, self.places[part]), Value::Bytes(_))
            && rows.get(row, self.columns.len() + 1 + part) == Value::Text("text")
    }

    /// On SQLite, one more column for each of the key's, with its type.
    pub(super) fn types(&self) -> String {
        let names = if self.dialect.has_dynamic_types() {
            &self.names[..]
        } else {
            &[]
        };
        names
            .iter()
            .map(|name| format!(", typeof({name})"))
            .collect()
    }
}
