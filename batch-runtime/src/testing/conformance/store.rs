use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use super::{check_reader, check_writer, expect, expect_equal};
use crate::connector::{ObjectReader, Store};
use crate::testing::{Collector, TestJob};
use crate::{ChunkStep, Context, LineReader, LineWriter, Result, pass_through};

/// Checks all that [`Store`] asks, and then runs [`check_reader`] and [`check_writer`] on files in
/// the store, with patterns, compression and rollover. It works under `root`, which should be
/// empty.
///
/// ```
/// use batch_runtime::{connector::LocalStore, testing::{TestJob, check_store}};
///
/// let scratch = TestJob::new()?;
/// check_store(LocalStore, &scratch.path("store"))?;
/// # Ok::<(), batch_runtime::Error>(())
/// ```
///
/// # Errors
///
/// The first thing that the store does not do.
pub fn check_store(store: impl Store + Clone + 'static, root: &Path) -> Result<()> {
    check_publishing(&store, &root.join("publishing")).context("in staging and publishing")?;
    check_taking_over(&store, &root.join("taking-over"))
        .context("in going on from an earlier staged file")?;
    check_listing(&store, &root.join("listing")).context("in listing")?;
    check_large_file(&store, &root.join("large/file")).context("in a large file")?;

    let input = root.join("input");
    put(&store, &input.join("1.txt"), "a\nb\n")?;
    put(&store, &input.join("2.txt"), "c\n")?;
    put(&store, &input.join("2.other"), "d\n")?;
    let lines = ["a", "b", "c"].map(String::from);
    let reader = |pattern: PathBuf| LineReader::new(pattern).glob().store(store.clone());
    check_reader(|_| Ok(reader(input.join("*.txt"))), &lines).context("in reading")?;

    // Each trial has a directory of its own.
    let directory = |test: &TestJob| root.join(test.path("").file_name().unwrap_or_default());
    let observe = |test: &TestJob| {
        expect_equal(&store.glob(&directory(test).join(".*"))?, &Vec::new())
            .context("hidden files are left")?;
        let found = Collector::new();
        let step =
            ChunkStep::new("read", pass_through()).read(reader(directory(test).join("out*")));
        TestJob::new()?
            .run_step(step.write(found.clone()))
            .map(|_| found.items())
    };
    let writer =
        |test: &TestJob, name| LineWriter::new(directory(test).join(name)).store(store.clone());
    check_writer(|test| Ok(writer(test, "out.txt")), &lines, observe).context("in writing")?;
    check_writer(
        |test| Ok(writer(test, "out.txt.gz").rollover(1)),
        &lines,
        observe,
    )
    .context("in writing a series")
}

fn put(store: &dyn Store, target: &Path, text: &str) -> Result<()> {
    let staged = target.with_extension("staged");
    let mut file = store.stage(&staged, target, None).context("cannot stage")?;
    file.write_all(text.as_bytes()).context("cannot write")?;
    file.sync().context("cannot sync")?;
    drop(file);
    store.publish(&staged, target).context("cannot publish")
}

fn get(store: &dyn Store, path: &Path) -> Result<Option<String>> {
    match store.open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        object => Ok(Some(std::io::read_to_string(ObjectReader::new(object?))?)),
    }
}

fn expect_text(store: &dyn Store, path: &Path, expected: Option<&str>) -> Result<()> {
    expect_equal(&get(store, path)?.as_deref(), &expected)
        .with_context(|| format!("in {}", path.display()))
}

fn check_publishing(store: &dyn Store, directory: &Path) -> Result<()> {
    let target = directory.join("file");
    let staged = directory.join(".file");
    expect(
        store.list(directory)?.is_empty(),
        "a missing directory has files",
    )?;
    put(store, &target, "yesterday")?;
    let old = store.open(&target)?;
    expect_equal(&old.size(), &Some(9))?;
    let mut middle = [0; 2];
    let count = old.read_at(&mut middle, 6)?;
    expect(
        count > 0 && b"da".starts_with(&middle[..count]) && old.read_at(&mut middle, 9)? == 0,
        "a range is wrong",
    )?;

    let mut file = store.stage(&staged, &target, None)?;
    file.write_all(b"today")?;
    file.flush()?;
    expect_text(store, &staged, Some("today"))?;
    expect_text(store, &target, Some("yesterday"))?;
    let mut listed: Vec<_> = store
        .list(directory)?
        .into_iter()
        .map(|entry| (entry.path, entry.size))
        .collect();
    listed.sort();
    expect_equal(&listed, &vec![(staged.clone(), 5), (target.clone(), 9)])?;

    file.sync()?;
    drop(file);
    store.publish(&staged, &target)?;
    expect_text(store, &target, Some("today"))?;
    expect_text(store, &staged, None)?;
    let mut text = String::new();
    let is_one_version =
        ObjectReader::new(old).read_to_string(&mut text).is_err() || text == "yesterday";
    expect(
        is_one_version,
        "a file that was open gives the bytes of its successor",
    )?;
    expect(
        store.publish(&staged, &target).is_err(),
        "a staged file that is gone can be published",
    )?;
    expect_text(store, &target, Some("today"))?;

    store.remove(&target)?;
    store.remove(&target)?;
    expect_text(store, &target, None)
}

/// Services give a long list in pages, most often of 1,000.
fn check_listing(store: &dyn Store, directory: &Path) -> Result<()> {
    const FILES: usize = 1001;
    for number in 0..FILES {
        let path = directory.join(number.to_string());
        store.stage(&path, &path, None)?.flush()?;
    }
    put(store, &directory.join("below/file"), "")?;
    expect_equal(&store.list(directory)?.len(), &FILES)
        .context("the number of files directly in a directory")
}

fn check_large_file(store: &dyn Store, path: &Path) -> Result<()> {
    let text: String = (0..1u32 << 10)
        .map(|block| format!("{block:12288}"))
        .collect();
    put(store, path, &text)?;
    expect(
        get(store, path)? == Some(text),
        "it does not come back whole",
    )?;
    Ok(store.remove(path)?)
}

fn check_taking_over(store: &dyn Store, directory: &Path) -> Result<()> {
    let [target, first, second] = ["file", ".first", ".second"].map(|name| directory.join(name));
    for is_alive in [false, true] {
        let mut old = store.stage(&first, &target, None)?;
        old.write_all(b"committed, and more")?;
        old.sync()?;
        let old = is_alive.then_some(old);
        let mut new = store.stage(&second, &target, Some((&first, 9)))?;
        expect_text(store, &first, None)?;
        new.write_all(b" twice")?;
        new.sync()?;
        if let Some(mut old) = old {
            // It may fail, so long as it does no harm.
            let _ = old
                .write_all(b" by an owner that has woken")
                .and_then(|()| old.sync());
        }
        expect_text(store, &second, Some("committed twice"))?;

        drop(new);
        store.stage(&second, &target, Some((&second, 6)))?.sync()?;
        expect_text(store, &second, Some("commit"))?;
        store.stage(&second, &target, None)?.sync()?;
        expect_text(store, &second, Some(""))?;
        store.remove(&first)?;
    }
    Ok(())
}
