//! One statement may not change a row twice, so an upsert is split wherever a key comes again.

use batch_core::db::sql::quote;
use batch_core::error::Result;
use batch_core::record::Rows;
use tokio_postgres::types::ToSql;

use super::encode::repeats;
use super::insert::{Plan, key_of};
use super::session::Session;

/// How equal keys are found. Each way is slower than the one before, and is taken once that one has
/// missed a pair.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Comparison {
    ByText,
    /// The server knows that `1.0` is `1.00`, and that a `uuid` has no letter case.
    ByServer,
    /// Each row is a statement. A trigger or the key's index may have its own idea of equality.
    Never,
}

pub(super) struct UpsertKey {
    fields: Vec<usize>,
    /// Whether the fields are the whole key, and no trigger changes them.
    is_given: bool,
    comparison: Comparison,
}

impl UpsertKey {
    pub fn new(fields: Vec<usize>, is_given: bool) -> Self {
        Self {
            fields,
            is_given,
            comparison: Comparison::ByText,
        }
    }

    /// Whether a statement may still get one key twice.
    pub fn may_miss(&self, plan: &Plan) -> bool {
        let has_one_spelling =
            |&field: &usize| plan.columns[field].not_null && plan.is_sent_as_integers(field);
        self.comparison != Comparison::Never
            && !(self.is_given && self.fields.iter().all(has_one_spelling))
    }

    pub fn compare_more_closely(&mut self) {
        let can_ask = self.comparison == Comparison::ByText && !self.fields.is_empty();
        self.comparison = if can_ask {
            Comparison::ByServer
        } else {
            Comparison::Never
        };
    }

    /// The places among these rows at which a new statement must start.
    pub async fn splits(
        &self,
        session: &mut Session,
        plan: &Plan,
        rows: &Rows,
        run: &[usize],
    ) -> Result<Vec<usize>> {
        match self.comparison {
            Comparison::ByText => Ok(repeats(
                run.iter().map(|&row| key_of(rows, row, &self.fields)),
                true,
            )),
            Comparison::ByServer => Ok(repeats(
                self.ranks(session, plan, rows, run).await?.into_iter(),
                true,
            )),
            Comparison::Never => Ok((1..run.len()).collect()),
        }
    }

    /// A number for each row, which is the same for equal keys.
    async fn ranks(
        &self,
        session: &mut Session,
        plan: &Plan,
        rows: &Rows,
        run: &[usize],
    ) -> Result<Vec<Option<u64>>> {
        let as_stored = |&field: &usize| {
            let column = &plan.columns[field];
            format!("{}::{}", quote(&column.name), column.declared)
        };
        let sql = format!(
            "SELECT dense_rank() OVER (ORDER BY {}) FROM (SELECT {}, generate_series(1, cardinality($1)) AS batch_row) AS batch_rows
             ORDER BY batch_row",
            self.fields.iter().map(as_stored).collect::<Vec<_>>().join(", "),
            plan.unnested(self.fields.iter().copied()),
        );
        let statement = session.prepared(&sql).await?;
        let arrays = plan.arrays(self.fields.iter().copied(), rows, run)?;
        let parameters: Vec<&(dyn ToSql + Sync)> = arrays.iter().map(|array| array as _).collect();
        let ranks = session
            .read(async |client| client.query(&statement, &parameters).await)
            .await?;
        ranks
            .iter()
            .map(|rank| Ok(Some(rank.try_get::<_, i64>(0)? as u64)))
            .collect()
    }
}
