//! A database that is added with nothing but the public API. It keeps its data in SQLite, and has
//! none of the built-in ones' tuning.

use std::any::Any;
use std::path::Path;
use std::sync::Mutex;

use batch_runtime::connector::database::sql::quote;
use batch_runtime::connector::database::{
    Backend, Begin, Catalog, Commit, Connector, Dialect, Driver, Executor, Guard, IdleWork, Insert,
    Lease, LocalLocks, OpenMode, Reply, register,
};
use batch_runtime::connector::{Rows, Value};
use batch_runtime::prelude::*;
use batch_runtime::testing::{TestJob, check_database};

use crate::support::{Place, assert_has};

register!(Connector {
    schemes: &["plain"],
    usage: "a plain:// URL",
    open
});

fn open(location: &Path, mode: OpenMode) -> Result<Box<dyn Backend>> {
    let name = location.display().to_string();
    let file = Database::open_with(Path::new(&name["plain://".len()..]), mode)?;
    Ok(Box::new(Plain {
        name,
        file,
        locks: LocalLocks::default(),
    }))
}

struct Plain {
    name: String,
    file: Database,
    locks: LocalLocks,
}

impl Backend for Plain {
    fn dialect(&self) -> &'static dyn Dialect {
        self.file.dialect()
    }

    fn catalog(&self) -> &'static dyn Catalog {
        self.file.backend().catalog()
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn connect(&self) -> Result<Box<dyn Driver>> {
        Ok(Box::new(PlainDriver(self.file.backend().connect()?)))
    }

    fn hold(&self, key: &str) -> Result<Box<dyn Lease>> {
        Ok(self.locks.hold(key))
    }

    fn is_held(&self, key: &str) -> Result<bool> {
        Ok(self.locks.is_held(key))
    }
}

struct PlainDriver(Box<dyn Driver>);

impl Executor for PlainDriver {
    fn script(&mut self, sql: &str) -> Result<()> {
        self.0.script(sql)
    }

    fn execute(&mut self, sql: &str, values: &[Value<'_>]) -> Result<u64> {
        self.0.execute(sql, values)
    }

    fn query(&mut self, sql: &str, values: &[Value<'_>], rows: &mut Rows) -> Result<()> {
        self.0.query(sql, values, rows)
    }

    /// It names no row, so the step must search for the bad ones.
    fn insert(
        &mut self,
        insert: &mut Insert,
        rows: &Rows,
        _: Reply,
    ) -> Result<Vec<(usize, Error)>> {
        let names: Vec<&str> = rows.names().iter().map(String::as_str).collect();
        let sql = format!(
            "INSERT INTO {} ({}) VALUES ({}){}",
            insert.quoted_table(),
            Vec::from_iter(names.iter().map(|name| quote(name))).join(", "),
            vec!["?"; names.len()].join(", "),
            insert.conflict_clause(&names, &insert.key(rows.names())),
        );
        self.execute_each(&sql, rows, &Vec::from_iter(0..names.len()), &mut Vec::new())?;
        Ok(Vec::new())
    }

    fn lend(&mut self, work: &mut dyn FnMut(&mut dyn Any) -> Result<()>) -> Result<()> {
        work(self)
    }
}

impl Driver for PlainDriver {
    fn begin(&mut self, begin: Begin<'_>) -> Result<()> {
        self.0.begin(begin)
    }

    fn begin_dry_run(&mut self) -> Result<()> {
        self.0.begin_dry_run()
    }

    fn commit(&mut self, guard: Option<Guard<'_>>, _: Option<&mut IdleWork<'_>>) -> Result<Commit> {
        match guard {
            Some(Guard { sql, values }) if self.execute(sql, values)? == 0 => {
                self.rollback().map(|()| Commit::Fenced)
            }
            _ => self.0.commit(None, None),
        }
    }

    fn rollback(&mut self) -> Result<()> {
        self.0.rollback()
    }

    fn savepoint(&mut self, sql: &str) -> Result<()> {
        self.0.savepoint(sql)
    }

    fn check_deferred(&mut self) -> Result<()> {
        self.0.check_deferred()
    }

    fn reset_session(&mut self) -> Result<bool> {
        self.0.reset_session()
    }

    fn take_session_change(&mut self) -> bool {
        self.0.take_session_change()
    }

    fn in_transaction(&self) -> bool {
        self.0.in_transaction()
    }
}

fn url(place: &Place) -> String {
    format!("plain://{}", place.url)
}

#[test]
fn it_passes_the_kit() {
    let places = Mutex::new(Vec::new());
    let make = || {
        let place = Place::sqlite();
        let database = Database::open(url(&place));
        places.lock().unwrap().push(place);
        database
    };
    check_database(make).unwrap();
}

#[test]
fn its_url_names_a_target_beside_another_repository() {
    let target = Place::sqlite();
    target.execute("CREATE TABLE t (n INTEGER CHECK (n <> 3))");
    let rows = (1..=5).map(|n| batch_runtime::Row::from_iter([("n", n)]));
    let step = ChunkStep::new("copy", batch_runtime::pass_through())
        .skip(Errors::of::<ConstraintViolation>())
        .skip_limit(1)
        .read(IterReader::new(rows))
        .write(TableWriter::new("t").database(url(&target)));
    assert_eq!(TestJob::new().unwrap().run_step(step).unwrap().skipped, 1);
    assert_eq!(target.query::<u32>("SELECT n FROM t"), [1, 2, 4, 5]);
    assert_has(
        Database::open("other://x").unwrap_err(),
        &["a plain:// URL"],
    );
}
