use batch_core::engine::Connection;
use batch_core::error::{Phase, Result};
use batch_core::record::Value;
use serde::{Deserialize, Serialize, Serializer};

use crate::repository::JobRepository;

/// A record that a step set aside.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skip {
    /// The step's name.
    #[serde(default)]
    pub step: String,
    /// The record's number in the step's input, from 1.
    pub record: u64,
    /// Where it failed.
    pub phase: Phase,
    /// The file or query that it came from.
    pub source: Option<String>,
    /// The line on which it starts.
    pub line: Option<u64>,
    /// The error, with its causes.
    pub error: String,
    /// The record as it stood in the input, unless the step keeps none.
    #[serde(serialize_with = "as_text")]
    pub original: Option<Vec<u8>>,
}

fn as_text<S: Serializer>(bytes: &Option<Vec<u8>>, serializer: S) -> Result<S::Ok, S::Error> {
    bytes
        .as_deref()
        .map(String::from_utf8_lossy)
        .serialize(serializer)
}

/// Skips with the same error, apart from the values in it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SkipGroup {
    /// The step's name.
    #[serde(default)]
    pub step: String,
    /// Where they failed.
    pub phase: Phase,
    /// The error, with its values left out.
    pub kind: String,
    /// How many there are.
    pub count: u64,
    /// The number of the first such record.
    pub first_record: u64,
}

/// Which skips to list. The default is the first 100.
#[derive(Debug, Clone)]
pub struct SkipFilter {
    /// Only those of this step and its partitions.
    pub step: Option<String>,
    /// Only those of this [`SkipGroup::kind`].
    pub kind: Option<String>,
    /// Only those whose error or original text contains this, in this letter case.
    pub search: Option<String>,
    /// Only those after this record of this step: the last of the page before.
    pub after: Option<(String, u64)>,
    /// Only those up to this record of this step, which bounds the time that a search takes.
    pub through: Option<(String, u64)>,
    /// At most this many.
    pub limit: u32,
}

impl Default for SkipFilter {
    fn default() -> Self {
        Self {
            step: None,
            kind: None,
            search: None,
            after: None,
            through: None,
            limit: 100,
        }
    }
}

/// A step that has skips, and how far it had read when its execution ended.
#[derive(Deserialize)]
pub(super) struct Skipper {
    pub key: i64,
    pub name: String,
    pub read: i64,
}

impl JobRepository {
    /// The skips of an execution's steps in input order, those of the instance's earlier runs
    /// included.
    pub(crate) fn skips(&self, execution: i64, filter: &SkipFilter) -> Result<Vec<Skip>> {
        let db = self.connect()?;
        let dialect = db.dialect();
        let contains = [
            dialect.text_contains("error", "?6"),
            dialect.bytes_contain("original", "?7"),
        ]
        .join(" OR ");
        let sql = self.sql(&format!(
            "SELECT record, phase, source, line, error, original FROM @skip
             WHERE step_key = ?1 AND record > ?2 AND record <= ?3 AND (?5 = '' OR kind = ?5) AND (?6 = '' OR {contains})
             ORDER BY record LIMIT ?4"
        ));
        let kind = filter.kind.as_deref().unwrap_or_default();
        let search = filter.search.as_deref().unwrap_or_default();
        let steps = self.skippers(&db, execution, filter.step.as_deref())?;
        let (first_step, mut after) = filter
            .after
            .as_ref()
            .map_or((None, 0), |(step, record)| (Some(step), *record));
        let mut skips = Vec::new();
        for step in steps
            .iter()
            .skip_while(|step| first_step.is_some_and(|first| *first != step.name))
        {
            let room = filter.limit as usize - skips.len();
            let through = filter
                .through
                .as_ref()
                .filter(|(last, _)| *last == step.name);
            let end = through.map_or(step.read, |(_, record)| {
                (*record).min(step.read as u64) as i64
            });
            let found: Vec<Skip> = db.query(
                &sql,
                (
                    step.key,
                    std::mem::take(&mut after),
                    end,
                    room,
                    kind,
                    search,
                    Value::Bytes(search.as_bytes()),
                ),
            )?;
            skips.extend(found.into_iter().map(|skip| Skip {
                step: step.name.clone(),
                ..skip
            }));
            if through.is_some() {
                break;
            }
        }
        Ok(skips)
    }

    /// The commonest kinds of error first, at most 100 for each step.
    pub(crate) fn skip_groups(&self, execution: i64) -> Result<Vec<SkipGroup>> {
        let db = self.connect()?;
        let sql = self.sql(
            "SELECT phase, kind, sum(count) AS count, min(first_record) AS first_record FROM (
                SELECT phase, kind, count, first_record FROM @skip_kind WHERE step_key = ?1 AND through_record <= ?2
                UNION ALL
                SELECT phase, kind, 1, record FROM @skip WHERE step_key = ?1 AND record <= ?2 AND record >
                    (SELECT coalesce(max(through_record), 0) FROM @skip_kind WHERE step_key = ?1 AND through_record <= ?2)
             ) AS tallies GROUP BY phase, kind ORDER BY 3 DESC, 4 LIMIT 100",
        );
        let mut groups = Vec::new();
        for step in self.skippers(&db, execution, None)? {
            let found: Vec<SkipGroup> = db.query(&sql, (step.key, step.read))?;
            groups.extend(found.into_iter().map(|group| SkipGroup {
                step: step.name.clone(),
                ..group
            }));
        }
        Ok(groups)
    }

    /// Counts a step's latest skips by kind, so that showing the groups need not read them all.
    pub(crate) fn tally_skips(&self, key: i64) -> Result<()> {
        let db = self.connect()?;
        let sql = self.sql(
            "INSERT INTO @skip_kind (step_key, phase, kind, count, first_record, through_record)
             SELECT step_key, phase, kind, count(*), min(record), (SELECT max(record) FROM @skip WHERE step_key = ?1) FROM @skip
             WHERE step_key = ?1 AND record > (SELECT coalesce(max(through_record), 0) FROM @skip_kind WHERE step_key = ?1)
             GROUP BY step_key, phase, kind",
        );
        db.transaction(|| db.execute(&sql, key)).map(drop)
    }

    pub(super) fn skippers(
        &self,
        db: &Connection,
        execution: i64,
        only: Option<&str>,
    ) -> Result<Vec<Skipper>> {
        let sql = "SELECT s.step_key AS key, s.name, (SELECT coalesce(read_count, c.read_count) FROM @step_execution
                 WHERE step_key = s.step_key AND execution_id <= ?1 ORDER BY id DESC LIMIT 1) AS read
            FROM @step s JOIN @checkpoint c ON c.step_key = s.step_key
            WHERE s.instance_id = (SELECT instance_id FROM @execution WHERE id = ?1)
              AND EXISTS (SELECT 1 FROM @step_execution WHERE execution_id = ?1 AND step_key = coalesce(s.parent_key, s.step_key))
              AND EXISTS (SELECT 1 FROM @step_execution WHERE execution_id <= ?1 AND step_key = s.step_key)
              AND EXISTS (SELECT 1 FROM @skip k WHERE k.step_key = s.step_key)
            ORDER BY (SELECT min(id) FROM @step_execution WHERE step_key = coalesce(s.parent_key, s.step_key)), length(s.name), s.name";
        let mut steps: Vec<Skipper> = db.query(&self.sql(sql), execution)?;
        steps.retain(|step| only.is_none_or(|only| super::is_part_of(&step.name, only)));
        Ok(steps)
    }
}
