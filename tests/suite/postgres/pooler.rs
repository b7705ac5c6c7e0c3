//! Behind a real PgBouncer, which hands each server session on without resetting it.

use std::net::TcpStream;

use batch_runtime::pass_through;
use batch_runtime::prelude::*;

use crate::support::postgres::{Server, unprivileged};
use crate::support::{Place, Running, wait_for};

const MAX_SESSIONS: usize = 8;

/// The settings that a client would find on a session, and not on a new one.
const LEFT_BEHIND: &str = "
    SELECT name FROM pg_settings WHERE source = 'session' AND name !~ '^transaction_'
        AND name NOT IN ('client_encoding', 'application_name')";

#[test]
fn our_settings_hold_and_reach_no_other_client() {
    let server = Server::new();
    // On the server's own port, so that only the announced process tells them apart.
    let port = server.port;
    let address = "127.0.0.2";
    let [config, users] = ["pooler.ini", "users"].map(|name| server.directory.join(name));
    std::fs::write(&users, r#""batch" """#).unwrap();
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={port}\n[pgbouncer]\n\
         listen_addr = {address}\nlisten_port = {port}\nunix_socket_dir =\n\
         auth_type = trust\nauth_file = {}\nserver_reset_query =\n\
         default_pool_size = {MAX_SESSIONS}\n",
        users.display()
    );
    std::fs::write(&config, settings).unwrap();
    let _pooler = Running::of(unprivileged("/usr/sbin/pgbouncer").arg("-q").arg(config));
    wait_for(|| TcpStream::connect((address, port)).ok());

    let url = format!("postgres://batch@{address}:{port}/postgres");
    let place = Place::at(|_| url.clone());
    place.execute(
        "CREATE TABLE t (n INTEGER, timeout TEXT DEFAULT current_setting('lock_timeout'))",
    );
    let rows = (0..50).map(|n| batch_runtime::Row::from_iter([("n", n)]));
    let step = ChunkStep::new("copy", pass_through())
        .chunk(5)
        .read(IterReader::new(rows));
    place
        .test()
        .run_step(step.write(TableWriter::new("t")))
        .unwrap();
    assert_eq!(
        place.one::<u32>("SELECT count(*) FROM t WHERE timeout = '10s'"),
        50
    );

    let connect = |_| postgres::Client::connect(&url, postgres::NoTls).unwrap();
    let mut clients = Vec::from_iter((0..MAX_SESSIONS).map(connect));
    for client in &mut clients {
        let left = client.query(LEFT_BEHIND, &[]).unwrap();
        assert_eq!(
            Vec::from_iter(left.iter().map(|row| row.get::<_, &str>(0))),
            [""; 0]
        );
    }
}
