//! The tables, as numbered migrations. A new database gets all of them, and an older one those it
//! lacks.

use batch_core::db::{Database, Dialect};
use batch_core::engine::Connection;
use batch_core::error::{Context, Remedy, Result, fail};

use super::{JobRepository, check_prefix};

/// One format version. A released one is never edited.
struct Migration {
    /// For the tables that live with the data, in every database that a step writes to.
    ledger: &'static str,
    /// For the tables that only the repository has.
    history: &'static str,
}

const MIGRATIONS: [Migration; 2] = [
    Migration {
        ledger: include_str!("1-ledger.sql"),
        history: include_str!("1-history.sql"),
    },
    Migration {
        ledger: include_str!("2-ledger.sql"),
        history: include_str!("2-history.sql"),
    },
];

const VERSION: usize = MIGRATIONS.len();

/// Which tables a database is to have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Ledger,
    Whole,
}

/// The tables that a database has.
#[derive(Clone, Copy, Default)]
struct Installed {
    /// 0 where there are none.
    version: usize,
    has_history: bool,
}

impl Installed {
    fn of(db: &Connection, prefix: &str) -> Result<Self> {
        let exists = |table: &str| {
            db.query_one::<bool>(db.dialect().table_exists(), format!("{prefix}{table}"))
        };
        if !exists("version")? {
            return Ok(Self::default());
        }
        match db.query_one(
            &format!("SELECT coalesce(max(version), 0) FROM {prefix}version"),
            (),
        )? {
            0 => fail!(
                "its table {prefix}version names no version; restore it, or use another table \
                 prefix"
            ),
            version @ ..=VERSION => Ok(Self {
                version,
                has_history: exists("instance")?,
            }),
            version => fail!(
                "its batch tables are of version {version}, and this program knows version \
                 {VERSION}; use a newer build of the program"
            ),
        }
    }

    fn serves(self, part: Part) -> bool {
        self.version == VERSION && (self.has_history || part == Part::Ledger)
    }

    /// The statements that bring these tables to the current version, and add those that `part`
    /// needs.
    fn upgrade(self, dialect: &dyn Dialect, prefix: &str, part: Part) -> String {
        let mut script = String::new();
        for (index, migration) in MIGRATIONS.iter().enumerate() {
            let is_due = index >= self.version;
            if is_due {
                script += migration.ledger;
            }
            if if self.has_history {
                is_due
            } else {
                part == Part::Whole
            } {
                script += migration.history;
            }
        }
        script += &format!("UPDATE @version SET version = {VERSION};\n");
        let types = dialect.column_types();
        script
            .replace("{ID}", types.id)
            .replace("{KEY}", types.key)
            .replace("{TIME}", types.time)
            .replace("{BYTES}", types.bytes)
            .replace("{CLUSTERED}", types.clustered)
            .replace('@', prefix)
    }
}

impl JobRepository {
    /// The statements that make the repository's tables, for those who migrate by hand.
    pub fn schema(dialect: &dyn Dialect, prefix: &str) -> Result<String> {
        check_prefix(prefix).map(|()| Installed::default().upgrade(dialect, prefix, Part::Whole))
    }

    /// The statements that upgrade the tables of an earlier release in this database, which may be
    /// a repository or a step's target. `None` if it has no such tables. It changes nothing.
    pub fn schema_upgrade(database: &Database, prefix: &str) -> Result<Option<String>> {
        check_prefix(prefix)?;
        let installed = Installed::of(&Connection::open(database)?, prefix)?;
        let heading = format!(
            "-- Upgrades version {} to {VERSION}. Run it in one transaction, and grant the job's \
             user the new tables.\n",
            installed.version
        );
        let script = heading + &installed.upgrade(database.dialect(), prefix, Part::Ledger);
        Ok((1..VERSION).contains(&installed.version).then_some(script))
    }

    /// Makes or upgrades the tables, in one transaction that other processes wait for. Where they
    /// are current it takes no lock and needs no right to create.
    pub(super) fn install(&self, db: &Connection, part: Part) -> Result<()> {
        if Installed::of(db, &self.prefix)?.serves(part) {
            return Ok(());
        }
        db.transaction(|| {
            db.take_turn(&self.sql("@schema"))?;
            let installed = Installed::of(db, &self.prefix)?;
            if installed.serves(part) {
                return Ok(());
            }
            db.execute_batch(&installed.upgrade(db.dialect(), &self.prefix, part))
                .with_context(|| {
                    let task = match installed.version {
                        0 | VERSION => "make the batch tables".to_owned(),
                        version => {
                            format!("upgrade the batch tables from version {version} to {VERSION}")
                        }
                    };
                    format!(
                        "cannot {task} (an administrator can get the statements from {})",
                        Remedy::Schema
                    )
                })
        })
    }
}
