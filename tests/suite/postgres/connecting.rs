//! Tables of connection settings, each given to `psql` and to the test app. The servers' logs say
//! where they arrived.
//!
//! A row is `VARIABLE=value .. URL => outcome`. The outcome is `server user database encryption`,
//! or `!` and a part of our error. Where `psql` is meant to differ, the arrow is `~>`.

mod site;

use std::fs;
use std::process::Command;

use batch_runtime::Database;

use crate::support::postgres::{succeed, unprivileged};
use site::Site;

#[test]
fn the_server_is_the_one_that_psql_chooses() {
    let site = Site::new(&["a", "b", "standby"]);
    fs::write(site.server("standby").directory.join("standby.signal"), "").unwrap();
    site.restart("standby", "", "");
    site.restart("b", "", "");
    let shop = "[other]\nport={a.port}\n\n[shop]\r\n# A \
        comment\n  host=127.0.0.1\nport={b.port}\nport={a.port}\ndbname=shop\n";
    site.write(
        ".pg_service.conf",
        0o644,
        &format!("{shop}[bad]\npassword = hunter2\n[nested]\nservice=shop\n"),
    );
    site.write(
        "named.conf",
        0o644,
        "[shop]\nhost=127.0.0.1\nport={a.port}\nuser=app\npassword=p@ss:word\n",
    );
    site.write(
        "etc/pg_service.conf",
        0o644,
        "[shop]\nport={a.port}\n[system]\nhostaddr=127.0.0.1\nport={b.port}\n",
    );
    site.check(
        "
        postgres://{a} => a batch postgres plain
        postgresql://me%40corp@{a}/sho%70 => a me@corp shop plain
        postgres://{a}/postgres?dbname=shop&user=me@corp => a me@corp shop plain
        postgres://{a}?host={b.dir}&port={b.port} => b batch postgres plain
        postgres://{a}?host=127.0.0.2 => !refused
        postgres://{down}?host=127.0.0.1 => a batch postgres plain
        postgres://{a}?port={b.port} => b batch postgres plain
        postgres://{a}?port={a.port}&port={b.port} => b batch postgres plain
        postgres://127.0.0.1?port={b.port} => b batch postgres plain
        postgres://[::ffff:127.0.0.1]:{b.port} => b batch postgres plain
        PGPORT={b.port} postgres://127.0.0.1 => b batch postgres plain
        PGPORT={b.port} postgres://{a} => a batch postgres plain
        PGHOST=127.0.0.1 postgres://:{b.port} => b batch postgres plain
        PGHOST={b.dir} PGPORT={b.port} PGDATABASE=shop postgres:// => b batch shop plain
        -PGDATABASE PGUSER=me@corp postgres://{a} => !database \"me@corp\" does not exist
        -PGUSER USER=somebody-else postgres://{a} => !name the user
        postgres://{down}?hostaddr=127.0.0.1 => a batch postgres plain
        PGHOSTADDR=127.0.0.1 postgres://{down} => a batch postgres plain
        PGHOSTADDR=127.0.0.2 postgres://{a} => !at 127.0.0.2
        PGHOSTADDR=localhost postgres://{a} => !hostaddr (from PGHOSTADDR)
        postgres://{a}?hostaddr=127.0.0.1,127.0.0.1 => !one entry for each host
        postgres://{a}?port={a.port},{b.port} => !one for each host
        postgres://127.0.0.1:99999 => !port must be
        postgres://{a}?hots=x => !`hots` is not a connection keyword

        postgres://{down},{b},{a} => b batch postgres plain
        postgres://?host=127.0.0.2,127.0.0.1&port={a.port} => a batch postgres plain
        PGHOST=127.0.0.2,127.0.0.1 PGPORT={a.port},{b.port} postgres:// => b batch postgres plain
        PGCONNECT_TIMEOUT=2 postgres://{silent},{b} => b batch postgres plain
        postgres://{silent}?connect_timeout=1 => !does not answer
        postgres://app:wrong@{a},{b} => !password authentication failed
        postgres://{standby},{a} => standby batch postgres plain
        postgres://{standby},{a}?target_session_attrs=primary => a batch postgres plain
        postgres://{standby},{a}?target_session_attrs=read-write => a batch postgres plain
        postgres://{a},{standby}?target_session_attrs=standby => standby batch postgres plain
        postgres://{a},{standby}?target_session_attrs=read-only => standby batch postgres plain
        postgres://{a},{standby}?target_session_attrs=prefer-standby => standby batch postgres plain
        postgres://{down},{a},{b}?target_session_attrs=prefer-standby => a batch postgres plain
        PGTARGETSESSIONATTRS=primary postgres://{standby},{b} => b batch postgres plain
        PGTARGETSESSIONATTRS=standby postgres://{a} => !target_session_attrs rules out
        PGTARGETSESSIONATTRS=master postgres://{a} => !PGTARGETSESSIONATTRS
        PGOPTIONS=-cdefault_transaction_read_only=on postgres://{a}?target_session_attrs=read-write => !is read-only
        PGLOADBALANCEHOSTS=random postgres://{down},{b} => b batch postgres plain

        postgres://?service=shop => b batch shop plain
        PGSERVICE=shop PGHOST=127.0.0.1 postgres:// => b batch shop plain
        PGSERVICE=shop postgres://{a} => a batch shop plain
        PGSERVICE=system postgres://?service=shop => b batch shop plain
        PGSERVICE=system postgres:// => b batch postgres plain
        PGSERVICE=shop PGSERVICEFILE=named.conf postgres:// => a app postgres plain
        PGSERVICE=system PGSERVICEFILE=missing.conf postgres://{a} => !missing.conf
        PGSERVICE=missing postgres://{a} => !the service `missing` is not defined
        PGSERVICE=bad postgres://{a} => !line 11
        PGSERVICE=nested postgres://{a} => !cannot refer to another

        postgres://{a}?gssencmode=disable&client_encoding=LATIN1&sslsni=0&sslcompression=0 => a batch postgres plain
        postgres://{a}?keepalives=1&keepalives_idle=9&keepalives_count=2&tcp_user_timeout=9000 => a batch postgres plain
        postgres://{a}?fallback_application_name=x&krbsrvname=x&replication=0&requirepeer=x => a batch postgres plain
        postgres://{a}?keepalives_count=many => !keepalives_count must be a whole number
        postgres://{a}?keepalives_retries=2&lock_timeout=1s&statement_timeout=1min ~> a batch postgres plain
        PGGSSENCMODE=require postgres://{a} => !gssencmode (from PGGSSENCMODE) is not supported
        PGREQUIREPEER=nemo postgres://?host={a.dir} => !requirepeer (from PGREQUIREPEER) is not supported
        PGREQUIREAUTH=scram-sha-256 postgres://{a} ~> !require_auth (from PGREQUIREAUTH) is not supported
        PGSSLCERTMODE=require postgres://{a} ~> !sslcertmode (from PGSSLCERTMODE) is not supported
        PGMINPROTOCOLVERSION=3.2 postgres://{a} ~> !PGMINPROTOCOLVERSION
        postgres://{a}?replication=database ~> !replication is not supported
        postgres://{a}?scram_client_key=hunter2 => !scram_client_key is not supported
        ",
    );
}

#[test]
fn passwords_are_found_as_by_psql_and_never_shown() {
    let site = Site::new(&["a"]);
    site.write(
        ".pgpass",
        0o600,
        "# a:comment\n\\*:*:*:*:no\n127.0.0.1:{a.port}:shop:app:p@ss\\:word:more\r\n",
    );
    site.write(
        "socket",
        0o600,
        "localhost:*:*:app:no\n{a.dir}:*:*:app:p@ss\\:word\n",
    );
    site.write("localhost", 0o600, "localhost:*:*:app:p@ss\\:word");
    site.write(
        "hosts",
        0o600,
        "127.0.0.2:*:*:*:no\n127.0.0.1:*:*:*:p@ss\\:word\n",
    );
    site.write("open", 0o644, "*:*:*:*:p@ss\\:word\n");
    site.check(
        "
        postgres://{app}@{a} => a app postgres plain
        postgres://app@{a}/postgres?password=p@ss:word => a app postgres plain
        PGPASSWORD=p@ss:word postgres://app@{a} => a app postgres plain
        PGPASSWORD=p@ss:word postgres://app:@{a} => a app postgres plain
        PGPASSWORD=p@ss:word postgres://app:hunter2@{a} => !password authentication failed
        PGPASSWORD=hunter2 postgres://app@{a}/shop => !password authentication failed
        postgres://app@{a}/shop => a app shop plain
        postgres://app:@{a}/shop => a app shop plain
        PGPASSWORD=hunter2 postgres://app@{a}/shop?password= => a app shop plain
        postgres://app@{a} => !password missing
        PGPASSFILE=socket postgres://app@?host={a.dir} => a app postgres plain
        PGPASSFILE=localhost postgres://app@?host={a.dir} ~> a app postgres plain
        PGPASSFILE=localhost postgres://app@localhost?hostaddr=127.0.0.1 => a app postgres plain
        -PGHOST PGPASSFILE=hosts postgres://app@?hostaddr=127.0.0.1 => a app postgres plain
        postgres://app@{down},{a}?passfile=hosts => a app postgres plain
        PGPASSFILE=open postgres://app@{a} => !password missing

        postgres://slash:hunter%2F?#2@{a} => a slash postgres plain
        postgres://slash:hunter/?#2@{a} ~> a slash postgres plain
        postgres://app:p@ss:word@{a} ~> !%40
        postgres://app:p@127.0.0.2/hunter@{a} ~> !%40
        postgres://app:p@127.0.0.2?hunter=2@{a} ~> !%40
        postgres://127.0.0.2:{a.port}/hunter@{a} ~> !%2F
        postgres://127.0.0.2:hunter2 => !port must be
        postgres://app@{a}?password=a&hunter=2 => !%26
        postgres://app@{a}?password=a&hunter2 => !%26
        postgres://{a}?user=app&password=hunter@2 ~> !password authentication failed
        ",
    );
}

/// The first certificates are made as PostgreSQL's manual makes them: version 1, and no alternative
/// names.
const CERTIFICATES: &str = r#"
    set -e
    request() { openssl req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout $1.key -subj "/CN=$2"; }
    sign() { name=$1 issuer=$2; shift 2; openssl x509 -req -CA $issuer.crt -CAkey $issuer.key -CAcreateserial -out $name.crt "$@"; }
    root() { name=$1 subject=$2; shift 2; openssl req -new -x509 -nodes -keyout $name.key -out $name.crt -subj /CN=$subject "$@"; }
    root root root; root other root; root self localhost
    echo basicConstraints=critical,CA:true > ca.ext
    request v1 localhost | sign v1 root
    request expired localhost | sign expired root -days -1
    request client batch | sign client root
    request middle middle | sign middle root -extfile ca.ext
    request chained localhost | sign chained middle; cat middle.crt >> chained.crt
    request forged localhost | sign forged client; cat client.crt >> forged.crt
    (cat ca.ext; echo 'nameConstraints=permitted;DNS:example.com') > limited.ext
    request limited limited | sign limited root -extfile limited.ext
    echo basicConstraints=CA:false > leaf.ext
    request outside db.example.org | sign outside limited -extfile leaf.ext; cat limited.crt >> outside.crt
    echo subjectAltName=DNS:*.db.example.com,IP:127.0.0.1 > v3.ext
    request v3 localhost | sign v3 root -extfile v3.ext

    printf '[ca]\ndefault_ca=d\n[d]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\ndefault_crl_days=2\n' > ca.cnf
    touch index; echo 01 > number
    ca() { openssl ca -config ca.cnf -cert root.crt -keyfile root.key "$@"; }
    ca -gencrl -out empty.crl
    ca -revoke v3.crt; ca -revoke v1.crt; ca -gencrl -out revoked.crl
    mkdir lists; cp revoked.crl lists; openssl rehash lists
    openssl pkey -in client.key -aes256 -passout pass:hunter2 -out locked.key
    chmod 600 *.key
"#;

/// A server whose directory has the certificates, of which the clients have copies.
fn site_with_certificates() -> Site {
    let site = Site::new(&["a"]);
    let directory = &site.server("a").directory;
    succeed(
        unprivileged("sh")
            .args(["-c", CERTIFICATES])
            .current_dir(directory),
    );
    succeed(
        Command::new("sh")
            .args(["-c", r#"cp -R *.crt *.key *.crl lists "$0""#])
            .arg(site.home.path(""))
            .current_dir(directory),
    );
    site
}

fn serve(site: &Site, certificate: &str, rules: &str) {
    let files = format!(
        "-c ssl_cert_file={certificate}.crt -c ssl_key_file={certificate}.key -c \
         ssl_ca_file=root.crt"
    );
    site.restart("a", rules, &format!("-c ssl=on {files}"));
}

#[test]
fn the_connection_is_protected_as_by_psql() {
    let site = site_with_certificates();
    site.check(
        "
        postgres://{a}?sslmode=require => !does not support TLS
        PGREQUIRESSL=1 postgres://{a} => !does not support TLS
        PGREQUIRESSL=1 PGSSLMODE=prefer postgres://{a} => a batch postgres plain
        PGSSLMODE=require postgres://?host={a.dir} => a batch postgres plain
        PGSSLMODE=verify-full postgres://?host={a.dir} => a batch postgres plain
        PGSSLMODE=verify-full postgres://{a} => !sslrootcert
        PGSSLMODE=required postgres://{a} => !sslmode (from PGSSLMODE) must be one of
        postgres://{a}?sslmode= => !sslmode must be one of
        postgres://{a}?sslnegotiation=direct => !sslnegotiation
        postgres://{a}?sslrootcert=system&sslmode=require => !verify-full
        PGCHANNELBINDING=require postgres://{app}@{a} => !channel binding
        ",
    );
    let rules = "hostssl all app 127.0.0.1/32 scram-sha-256\nhost all app 127.0.0.1/32 reject
        hostssl all me@corp 127.0.0.1/32 reject\nhostssl shop batch 127.0.0.1/32 cert\nhost shop batch 127.0.0.1/32 reject";
    serve(&site, "v1", rules);
    site.check(
        "
        postgres://{a} => a batch postgres TLSv1.3
        postgres://{a}?sslmode=disable => a batch postgres plain
        postgres://{a}?sslmode=allow => a batch postgres plain
        postgres://{app}@{a}?sslmode=allow => a app postgres TLSv1.3
        postgres://{app}@{a}?sslmode=disable => !no encryption
        postgres://me%40corp@{a} => a me@corp postgres plain
        postgres://me%40corp@{a}?ssl=true => !pg_hba.conf rejects
        postgres://app:hunter2@{a} => !password authentication failed
        -PGHOST postgres://?hostaddr=127.0.0.1&sslmode=require&sslsni=0 => a batch postgres TLSv1.3
        PGCHANNELBINDING=require postgres://{app}@{a} => a app postgres TLSv1.3
        PGCHANNELBINDING=require postgres://{a} => !channel binding
        PGSSLMAXPROTOCOLVERSION=TLSv1.2 postgres://{a} => a batch postgres TLSv1.2
        PGSSLMINPROTOCOLVERSION=TLSv1.3 PGSSLMAXPROTOCOLVERSION=TLSv1.2 postgres://{a} => !PGSSLMINPROTOCOLVERSION

        postgres://localhost?sslmode=verify-full&sslrootcert=root.crt => a batch postgres TLSv1.3
        postgres://{a}?sslmode=verify-full&sslrootcert=root.crt => !certificate
        postgres://{a}?sslmode=verify-ca&sslrootcert=root.crt => a batch postgres TLSv1.3
        postgres://{a}?sslmode=verify-ca&sslrootcert=other.crt => !certificate
        PGSSLROOTCERT=other.crt postgres://{a}?sslmode=require => !certificate
        PGSSLROOTCERT=other.crt postgres://{a} => a batch postgres plain
        PGSSLROOTCERT=missing.crt postgres://{a} => a batch postgres TLSv1.3
        PGSSLROOTCERT=missing.crt postgres://{a}?sslmode=require ~> !missing.crt
        SSL_CERT_FILE=root.crt postgres://localhost?sslrootcert=system ~> a batch postgres TLSv1.3
        SSL_CERT_FILE=other.crt postgres://localhost?sslrootcert=system ~> !certificate
        PGSSLCRL=revoked.crl postgres://{a}?sslmode=verify-ca&sslrootcert=root.crt => !sslcrl

        postgres://{a}/shop?sslcert=client.crt&sslkey=client.key => a batch shop TLSv1.3
        PGSSLCERT=missing.crt postgres://{a}/shop => !valid client certificate
        PGSSLCERT=client.crt postgres://{a}/shop => !sslkey
        PGSSLCERTMODE=disable postgres://{a}/shop?sslcert=client.crt&sslkey=client.key ~> !valid client certificate
        postgres://{a}/shop?sslcert=client.crt&sslkey=locked.key&sslpassword=hunter2 ~> !sslpassword is not supported
        ",
    );
    // PostgreSQL 17 added direct negotiation.
    let version: u32 = fs::read_to_string(site.server("a").directory.join("PG_VERSION"))
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    let outcome = if version >= 17 {
        "a batch postgres TLSv1.3"
    } else {
        "!TLS"
    };
    site.check(&format!(
        "postgres://{{a}}?sslmode=require&sslnegotiation=direct => {outcome}"
    ));
    site.restart(
        "a",
        "",
        "-c ssl=on -c ssl_cert_file=v1.crt -c ssl_key_file=v1.key -c \
         ssl_max_protocol_version=TLSv1.2",
    );
    site.check("PGSSLMINPROTOCOLVERSION=TLSv1.3 postgres://{a}?sslmode=require => !TLS");
}

#[test]
fn a_certificate_is_judged_as_by_psql() {
    let site = site_with_certificates();
    let full = "PGSSLMODE=verify-full PGSSLROOTCERT=root.crt PGHOSTADDR=127.0.0.1";
    for (certificate, table) in [
        (
            "chained",
            "{full} postgres://localhost => a batch postgres TLSv1.3",
        ),
        ("forged", "{full} postgres://localhost => !certificate"),
        ("expired", "{full} postgres://localhost => !certificate"),
        (
            "expired",
            "PGSSLMODE=require postgres://{a} => a batch postgres TLSv1.3",
        ),
        (
            "outside",
            "{full} postgres://db.example.org => !certificate",
        ),
        (
            "self",
            "{full} postgres://localhost?sslrootcert=self.crt => a batch postgres TLSv1.3
             {full} postgres://{a}?sslrootcert=self.crt => !certificate
             {full} postgres://localhost => !certificate",
        ),
        (
            "v3",
            "{full} postgres://one.db.example.com => a batch postgres TLSv1.3
             {full} postgres://{a} => a batch postgres TLSv1.3
             {full} postgres://two.one.db.example.com => !certificate
             {full} postgres://localhost => !certificate
             {full} postgres://localhost?sslmode=verify-ca => a batch postgres TLSv1.3
             {full} postgres://localhost?sslmode=verify-ca&sslrootcert=other.crt => !certificate
             {full} PGSSLCRL=empty.crl postgres://{a} => a batch postgres TLSv1.3
             {full} PGSSLCRL=revoked.crl postgres://{a} => !Revoked
             {full} PGSSLCRL=revoked.crl postgres://localhost?sslmode=verify-ca => !Revoked
             {full} PGSSLCRLDIR=lists postgres://{a} => !Revoked
             {full} PGSSLCRL=missing.crl postgres://{a} ~> !sslcrl (from PGSSLCRL)",
        ),
    ] {
        serve(&site, certificate, "");
        site.check(&table.replace("{full}", full));
    }
    site.write(".postgresql/root.crt", 0o644, &site.home.read("root.crt"));
    site.check("postgres://{a}?sslmode=verify-full => a batch postgres TLSv1.3");
    site.write(
        ".postgresql/root.crl",
        0o644,
        &site.home.read("revoked.crl"),
    );
    site.check("postgres://{a}?sslmode=require => !Revoked");
}

#[test]
fn the_stored_name_of_a_database_does_not_change() {
    let site = Site::new(&["a"]);
    for (url, name) in [
        (
            "postgresql://{app}@{a}/shop?sslmode=disable&application_name=x",
            "postgres://app@{a}/shop",
        ),
        (
            "postgres://batch@{down},{a}/shop",
            "postgres://batch@{down}/shop",
        ),
        (
            "postgres://batch@localhost:{a.port}/shop?hostaddr=127.0.0.1",
            "postgres://batch@localhost:{a.port}/shop",
        ),
        (
            "postgres:///shop?hostaddr=127.0.0.1&port={a.port}&user=batch",
            "postgres://batch@{a}/shop",
        ),
        (
            "postgres://batch@/shop?host={a.dir}&port={a.port}",
            "postgres://batch@{a.dir}:{a.port}/shop",
        ),
        (
            "postgres://batch@{a}/shop?options=-cwork_mem%3D8MB",
            "postgres://batch@{a}/shop?options=-cwork_mem=8MB",
        ),
    ] {
        assert_eq!(
            Database::open(site.expand(url)).unwrap().to_string(),
            site.expand(name)
        );
    }
    // Under cron there is no USER, and then the name has none.
    site.check("-PGUSER postgres://{down}/shop => !cannot connect to postgres://@{down}/shop");
}
