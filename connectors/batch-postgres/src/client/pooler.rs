//! Telling a connection of our own from one that a pooler shares with other clients.

use tokio_postgres::{Client, NoTls};

/// A condition in SQL that holds only if no pooler stands between.
///
/// A server announces its process at login, and a pooler announces a number of its own. One that
/// passes the server's on is found by its port, unless it listens on the same.
pub(super) async fn is_direct(client: &Client, ports: impl Iterator<Item = u16>) -> String {
    let Some(process) = announced_process(client).await else {
        return "false".to_owned();
    };
    let ports: Vec<String> = ports.map(|port| port.to_string()).collect();
    format!(
        "pg_backend_pid() = {process} AND current_setting('port')::int IN ({})",
        ports.join(", ")
    )
}

/// The library shows it only in a cancel request, so one is written to memory: its length, its
/// code, the process and a key. Where TLS is required, it writes none.
async fn announced_process(client: &Client) -> Option<i32> {
    let mut request = Vec::new();
    let memory = tokio::io::join(tokio::io::empty(), &mut request);
    client
        .cancel_token()
        .cancel_query_raw(memory, NoTls)
        .await
        .ok()?;
    Some(i32::from_be_bytes(request.get(8..12)?.try_into().ok()?))
}
