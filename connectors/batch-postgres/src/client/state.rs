//! The settings of a connection. Behind a pooler the server's session goes on to other clients, so
//! ours must end with each transaction. A direct connection gets them once, which saves a small
//! chunk a tenth of its time.

use batch_core::error::Result;
use tokio_postgres::{Client, SimpleQueryMessage};

use super::{Settings, classify, pooler};

/// The server probes a silent client, so that a vanished host's locks are free within half a
/// minute.
const KEEPALIVES: [&str; 4] = [
    "tcp_keepalives_idle = 15",
    "tcp_keepalives_interval = 5",
    "tcp_keepalives_count = 3",
    "tcp_user_timeout = 30000",
];

/// Every level but `off` waits for the disk, and the stronger ones for replicas too.
const FLUSH: &str = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/// An expression that keeps the commit of its transaction from waiting for the disk.
pub(super) const NO_FLUSH: &str = "set_config('synchronous_commit', 'off', true)";

/// A pooler's own default encoding may not be the one that we asked for.
const RESET: &str = "
    RESET SESSION AUTHORIZATION; RESET ROLE; RESET ALL; SET client_encoding = 'UTF8'; DISCARD TEMP;
    SELECT pg_advisory_unlock_all();";

/// What the server says when it refuses to commit a dry run.
pub(super) const DRY_RUN_MARK: &str = "a dry run cannot commit";

/// These stand around code whose statements we cannot read. A commit runs a `WITH HOLD` cursor to
/// its end, and this one fails; after a rollback, it is not there to be closed.
pub(super) const REFUSE_COMMIT: &str =
    "DECLARE batch_lent CURSOR WITH HOLD FOR SELECT current_setting('leave COMMIT to the step')";
pub(super) const ALLOW_COMMIT: &str = "CLOSE batch_lent";

/// Makes the checks of a commit, and then has each constraint deferred or not as at the start of a
/// transaction.
pub(super) const CHECK_DEFERRED: &str = "
    SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED;
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT format('%s.%I', connamespace::regnamespace, conname) FROM pg_constraint
            WHERE condeferrable AND has_schema_privilege(connamespace, 'USAGE') AND NOT pg_is_other_temp_schema(connamespace)
            GROUP BY 1 HAVING NOT bool_or(condeferred)
        LOOP EXECUTE format('SET CONSTRAINTS %s IMMEDIATE', name); END LOOP;
    END $$";

pub(super) struct State {
    /// Each is `name = value`.
    timeouts: Vec<String>,
    /// The greatest character that the database's encoding is known to have, with all below it.
    pub max_char: char,
    /// Whether the open transaction's commit waits for the disk.
    pub flush: bool,
    /// The step that the open transaction shows as.
    pub step: Option<i64>,
    pub is_dry_run: bool,
    /// Whether the session is ours alone.
    is_direct: bool,
    /// Whether the session has been changed outside a transaction, and must be reset before we
    /// leave it.
    pub needs_reset: bool,
}

impl State {
    pub async fn new(client: &Client, settings: &Settings) -> Result<Self> {
        let literal =
            |value: &str| format!("E'{}'", value.replace('\\', r"\\").replace('\'', "''"));
        let given = [
            ("lock_timeout", &settings.lock_timeout),
            ("statement_timeout", &settings.statement_timeout),
        ];
        let mut timeouts: Vec<String> = given
            .iter()
            .filter_map(|(name, value)| Some(format!("{name} = {}", literal(value.as_ref()?))))
            .collect();
        // Trying the time-outs here reports a bad value as a failure to connect.
        let sql = format!(
            "{} SELECT current_setting('lock_timeout'), current_setting('server_encoding'), {}",
            set("LOCAL", &timeouts),
            pooler::is_direct(client, settings.ports()).await
        );
        let mut max_char = char::MAX;
        let mut is_direct = false;
        for message in client
            .simple_query(&sql)
            .await
            .map_err(|error| classify(error).fatal())?
        {
            let SimpleQueryMessage::Row(row) = message else {
                continue;
            };
            if settings.lock_timeout.is_none() && row.try_get(0)? == Some("0") {
                timeouts.push("lock_timeout = '10s'".to_owned());
            }
            is_direct = row.try_get(2)? == Some("t");
            max_char = match row.try_get(1)? {
                Some("UTF8" | "SQL_ASCII") => char::MAX,
                Some("LATIN1") => '\u{ff}',
                _ => '\u{7f}',
            };
        }
        let state = Self {
            timeouts,
            max_char,
            flush: true,
            step: None,
            is_dry_run: false,
            is_direct,
            needs_reset: false,
        };
        if is_direct {
            client
                .batch_execute(&state.session_settings())
                .await
                .map_err(classify)?;
        }
        Ok(state)
    }

    /// Whether the session already has our settings, so that no transaction need repeat them.
    pub fn is_preset(&self) -> bool {
        self.is_direct && !self.needs_reset
    }

    /// Opens a transaction that stays open while we work.
    pub fn begin(&self) -> String {
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {}",
            self.local_settings()
        )
    }

    /// Opens a transaction whose end is sent together with its beginning. `None` if a statement can
    /// be its own, which is flushed unless it has [`NO_FLUSH`] among its results.
    pub fn begin_brief(&self, flush: bool) -> Option<String> {
        let durability = if flush {
            FLUSH
        } else {
            "SET LOCAL synchronous_commit = off"
        };
        (!self.is_preset()).then(|| {
            format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; {} {durability}",
                set("LOCAL", &self.timeouts)
            )
        })
    }

    /// A commit runs a `WITH HOLD` cursor to its end, and this one fails. After a rollback, all is
    /// read-only.
    pub fn begin_dry_run(&self) -> String {
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET default_transaction_read_only = on; COMMIT AND CHAIN; {}
             DECLARE batch_dry_run CURSOR WITH HOLD FOR SELECT current_setting('{DRY_RUN_MARK}')",
            self.local_settings()
        )
    }

    /// What must come before a commit. It is a query, so sent earlier it would forbid
    /// `SET TRANSACTION`.
    pub fn before_commit(&self) -> Option<String> {
        self.flush.then(|| FLUSH.to_owned())
    }

    /// Our settings for the whole session. Behind a pooler, [`reset`](Self::reset) must follow.
    pub fn session_settings(&self) -> String {
        format!(
            "{} {} SET default_transaction_isolation = 'read committed';
             SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false);",
            Self::keepalives(),
            set("SESSION", &self.timeouts)
        )
    }

    /// For a session that holds a lock. [`reset`](Self::reset) must follow.
    pub fn keepalives() -> String {
        set("SESSION", &KEEPALIVES)
    }

    /// Takes back all that statements can leave on a connection, but for prepared statements.
    pub fn reset(&self, in_transaction: bool) -> String {
        // In a dry run the connection also has the readers' cursors.
        let close = if self.is_dry_run { "" } else { "CLOSE ALL;" };
        let check = if self.is_dry_run {
            CHECK_DEFERRED
        } else {
            "SET CONSTRAINTS ALL IMMEDIATE"
        };
        let again = if self.is_direct {
            self.session_settings()
        } else {
            String::new()
        };
        match in_transaction {
            // Deferred triggers run first, under the settings that their rows were written with.
            true => format!("{check}; {close} {RESET} {again} {}", self.local_settings()),
            false => format!("{close} {RESET} {again} UNLISTEN *; DISCARD SEQUENCES"),
        }
    }

    /// A commit that does not wait can be lost in a crash, but never in part or out of order.
    fn local_settings(&self) -> String {
        let name = self
            .step
            .map(|step| format!("application_name = 'batch step {step}'"));
        let others: Vec<&str> = name
            .as_deref()
            .into_iter()
            .chain((!self.flush).then_some("synchronous_commit = off"))
            .collect();
        if self.is_preset() {
            return set("LOCAL", &others);
        }
        set("LOCAL", &KEEPALIVES) + &set("LOCAL", &self.timeouts) + &set("LOCAL", &others)
    }
}

fn set(scope: &str, settings: &[impl AsRef<str>]) -> String {
    settings
        .iter()
        .flat_map(|setting| ["SET ", scope, " ", setting.as_ref(), ";"])
        .collect()
}
