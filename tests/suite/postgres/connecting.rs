use std::os::unix::fs::PermissionsExt;

use crate::support::postgres::{Server, succeed, unprivileged};
use crate::support::{Place, Ran};

#[test]
fn tls_modes_and_passwords_work_as_in_libpq() {
    let (server, place) = (Server::new(), Place::sqlite());
    Place::at(|_| server.url()).execute("CREATE ROLE app LOGIN SUPERUSER PASSWORD 'p@ss:word'");
    for name in ["server", "other"] {
        let request = format!(
            "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout {name}.key -out {name}.crt"
        );
        succeed(unprivileged("openssl").args(request.split(' ')).current_dir(&server.folder));
    }
    std::fs::write(
        server.folder.join("pg_hba.conf"),
        "hostssl all app 127.0.0.1/32 scram-sha-256\nlocal all all trust\n",
    )
    .unwrap();
    server.crash();
    server.start("-c ssl=on");

    let root = |name: &str| format!("sslrootcert={}", server.folder.join(name).display());
    let run = |credentials: &str, host: &str, query: &str, variables: &[(&str, &str)]| {
        let url = format!("postgres://{credentials}@{host}:{}/postgres?{query}", server.port);
        let ran = Ran::of(
            place
                .command("run kinds --day 2027-01-02 --new-instance --database")
                .arg(url)
                .envs(variables.iter().copied()),
        );
        assert!(!format!("{ran:?}").contains("ss:word") && !format!("{ran:?}").contains("ss%3Aword"), "{ran:?}");
        ran
    };
    let known = "app:p%40ss%3Aword";
    run(known, "127.0.0.1", "", &[]).exits(0);
    run(known, "127.0.0.1", "sslmode=require", &[]).exits(0);
    run(known, "127.0.0.1", "sslmode=disable", &[]).exits(1).says(&["no encryption"]);
    run(known, "127.0.0.1", &format!("sslmode=verify-ca&{}", root("server.crt")), &[]).exits(0);
    run(known, "localhost", &format!("sslmode=verify-full&{}", root("server.crt")), &[]).exits(0);
    run(known, "127.0.0.1", &format!("sslmode=verify-full&{}", root("server.crt")), &[])
        .exits(1)
        .says(&["certificate"]);
    run(known, "localhost", &format!("sslmode=require&{}", root("other.crt")), &[]).exits(1).says(&["certificate"]);
    run(known, "localhost", "", &[("PGSSLMODE", "verify-full")]).exits(1).says(&["sslrootcert"]);

    run("app:wrong", "127.0.0.1", "", &[]).exits(1).says(&["password authentication failed"]);
    run("app", "127.0.0.1", "", &[("PGPASSWORD", "p@ss:word")]).exits(0);
    let file = place.write("pgpass", format!("other:*:*:*:no\n127.0.0.1:{}:*:app:p@ss\\:word\n", server.port));
    for (mode, code) in [(0o644, 1), (0o600, 0)] {
        std::fs::set_permissions(&file, std::fs::Permissions::from_mode(mode)).unwrap();
        run("app", "127.0.0.1", "", &[("PGPASSFILE", "pgpass")]).exits(code);
    }
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://app@{}/db?connect_timeout=1", silent.local_addr().unwrap());
    Place::sqlite().run(&format!("list --database {url}")).exits(1).says(&["does not answer"]);
}
