//! Skipped records as files, sent while they are read.

use std::io::{self, BufWriter, Write};

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use batch_core::error::{Phase, Result};
use batch_core::file::{Encode, Framing};
use batch_files::formats::CsvOut;
use futures_util::{StreamExt, stream};
use serde::Serialize;
use tokio::sync::mpsc;

use super::problem::{Answer, Problem};
use super::search::SkipQuery;
use super::site::{Site, given};
use crate::repository::SkipFilter;
use crate::secrets::without_passwords;

#[derive(Serialize)]
struct Row<'a> {
    step: &'a str,
    record: u64,
    source: Option<String>,
    line: Option<u64>,
    phase: Phase,
    error: String,
    original: Option<String>,
}

/// The skips that match the query, with their errors, safe to open in a spreadsheet.
pub(super) async fn spreadsheet(
    Extension(site): Extension<Site>,
    Path(id): Path<i64>,
    Query(query): Query<SkipQuery>,
) -> Answer<Response> {
    send(
        format!("execution-{id}-skips.csv"),
        "text/csv; charset=utf-8",
        move |out| {
            site.execution(id)?;
            Ok(write_csv(
                &site,
                id,
                SkipFilter {
                    limit: 2000,
                    ..query.filter()
                },
                out,
            )?)
        },
    )
    .await
}

/// The records byte for byte. It is not named `.csv`, because a spreadsheet would run their
/// formulas.
pub(super) async fn rejects(
    Extension(site): Extension<Site>,
    Path(id): Path<i64>,
    Query(query): Query<SkipQuery>,
) -> Answer<Response> {
    send(
        format!("execution-{id}-rejects.txt"),
        "application/octet-stream",
        move |out| {
            site.execution(id)?;
            let step = given(&query.step);
            let source = given(&query.source);
            site.explorer()
                .export_skips(id, step.as_deref(), source.as_deref(), out)
                .map(drop)
                .map_err(Problem::conflict)
        },
    )
    .await
}

fn write_csv(site: &Site, id: i64, mut filter: SkipFilter, out: &mut dyn Write) -> Result<()> {
    let mut csv = CsvOut::default().for_spreadsheet();
    let mut is_first = true;
    let mut bytes = csv.opening("", false)?.into_bytes();
    while let skips @ [.., last] = &site.explorer().skips(id, &filter)?[..] {
        for skip in skips {
            let original = skip.original.as_deref().map(String::from_utf8_lossy);
            let row = Row {
                step: &skip.step,
                record: skip.record,
                source: skip.source.as_deref().map(without_passwords),
                line: skip.line,
                phase: skip.phase,
                error: without_passwords(&skip.error),
                original: original
                    .map(|text| without_passwords(text.trim_end_matches(['\r', '\n']))),
            };
            csv.encode(&row, std::mem::take(&mut is_first), &mut bytes)?;
            out.write_all(&bytes)?;
            bytes.clear();
        }
        filter.after = Some((last.step.clone(), last.record));
    }
    bytes.extend(csv.closing(is_first, "", "")?);
    Ok(out.write_all(&bytes)?)
}

/// An error before the first block is the answer. A later one breaks the connection, so that a part
/// of the file is never taken for the whole.
async fn send(
    name: String,
    kind: &'static str,
    write: impl FnOnce(&mut dyn Write) -> Answer<()> + Send + 'static,
) -> Answer<Response> {
    let (sender, mut receiver) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut out = BufWriter::with_capacity(64 * 1024, Pipe(sender));
        let outcome = write(&mut out);
        let (Pipe(sender), rest) = out.into_parts();
        // It fails only if the client has gone.
        let _ = sender.blocking_send(outcome.map(|()| rest.unwrap_or_default()));
    });
    let first = receiver.recv().await.transpose()?;
    let rest = stream::poll_fn(move |context| receiver.poll_recv(context));
    let blocks = stream::iter(first.map(Ok))
        .chain(rest)
        .map(|block| block.map_err(|problem| problem.message));
    let disposition = format!("attachment; filename=\"{name}\"");
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_DISPOSITION, &disposition),
    ];
    Ok((headers, Body::from_stream(blocks)).into_response())
}

/// Waits while the client is behind, which keeps memory flat.
struct Pipe(mpsc::Sender<Answer<Vec<u8>>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .blocking_send(Ok(bytes.to_vec()))
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
