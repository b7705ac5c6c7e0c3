//! libpq's keywords, and the value that each has from the URL, a service file or the environment.
//!
//! No error here shows a value, since a mistyped URL can put a password anywhere.

use std::collections::HashMap;
use std::path::PathBuf;

use batch_core::error::{Result, fail};

use super::{service, url};

/// Each keyword with its environment variable, if it has one.
const KEYWORDS: &[(&str, Option<&str>)] = &[
    // Which server.
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("dbname", Some("PGDATABASE")),
    ("service", Some("PGSERVICE")),
    ("servicefile", Some("PGSERVICEFILE")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    // Authentication.
    ("user", Some("PGUSER")),
    ("password", Some("PGPASSWORD")),
    ("passfile", Some("PGPASSFILE")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    // TLS.
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslsni", Some("PGSSLSNI")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    // The socket and the session.
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("keepalives", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("keepalives_count", None),
    ("tcp_user_timeout", None),
    ("options", Some("PGOPTIONS")),
    ("application_name", Some("PGAPPNAME")),
    ("fallback_application_name", None),
    // Refused where they ask for something that the driver cannot do.
    ("gssencmode", Some("PGGSSENCMODE")),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("replication", None),
    ("scram_client_key", None),
    ("scram_server_key", None),
    ("sslpassword", None),
    // Without effect: text travels as UTF-8, and the rest tune features that are never used.
    ("client_encoding", None),
    ("max_protocol_version", None),
    ("sslcompression", None),
    ("sslkeylogfile", None),
    ("krbsrvname", None),
    ("gsslib", None),
    ("gssdelegation", None),
    ("oauth_issuer", None),
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_scope", None),
    // Ours, which libpq does not know.
    ("lock_timeout", Some("BATCH_LOCK_TIMEOUT")),
    ("statement_timeout", Some("BATCH_STATEMENT_TIMEOUT")),
];

/// Keywords that are refused unless they have one of these values, each with the way forward.
const UNSUPPORTED: &[(&str, &[&str], &str)] = &[
    (
        "gssencmode",
        &["disable", "prefer"],
        "set it to disable, and encrypt with sslmode=verify-full",
    ),
    (
        "require_auth",
        &[],
        "remove it; channel_binding=require insists on SCRAM over TLS",
    ),
    (
        "sslcertmode",
        &["disable", "allow"],
        "set it to allow or disable",
    ),
    ("min_protocol_version", &["3.0"], "set it to 3.0"),
    ("replication", &["0", "false", "off", "no"], "remove it"),
    ("scram_client_key", &[], "give a password instead"),
    ("scram_server_key", &[], "give a password instead"),
];

/// A keyword and its value. The value is bytes because a password need not be UTF-8.
pub(super) type Pair = (&'static str, Vec<u8>);

/// The pair that `name=value` stands for, with other spellings resolved. `None` if the name is
/// unknown.
pub(super) fn pair(name: &str, value: Vec<u8>) -> Option<Pair> {
    match name {
        "ssl" if value == b"true" => Some(("sslmode", "require".into())),
        "requiressl" => Some((
            "sslmode",
            if value.starts_with(b"1") {
                "require"
            } else {
                "prefer"
            }
            .into(),
        )),
        "keepalives_retries" => Some(("keepalives_count", value)),
        _ => KEYWORDS
            .iter()
            .find(|(keyword, _)| *keyword == name)
            .map(|(keyword, _)| (*keyword, value)),
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(|value| value.to_string_lossy().into_owned())
}

enum Source {
    Url,
    Service(PathBuf),
    Variable(&'static str),
}

#[derive(Default)]
pub(super) struct Parameters(HashMap<&'static str, (Vec<u8>, Source)>);

impl Parameters {
    /// The URL overrides the service file, which overrides the environment.
    pub fn gather(url: &str) -> Result<Self> {
        let mut parameters = Self::default();
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            parameters.set(
                ("sslmode", "require".into()),
                Source::Variable("PGREQUIRESSL"),
            )?;
        }
        for &(keyword, name) in KEYWORDS {
            let value = name
                .and_then(std::env::var_os)
                .filter(|value| !value.is_empty());
            if let Some((name, value)) = name.zip(value) {
                parameters.set(
                    (keyword, value.into_encoded_bytes()),
                    Source::Variable(name),
                )?;
            }
        }
        for pair in url::parse(url)? {
            parameters.set(pair, Source::Url)?;
        }
        if let Some(name) = parameters.get("service") {
            let (file, pairs) = service::find(name, parameters.get("servicefile"))?;
            // Within a service the first value of a keyword counts.
            for pair in pairs.into_iter().rev() {
                if !parameters.is_in_url(pair.0) {
                    parameters.set(pair, Source::Service(file.clone()))?;
                }
            }
        }
        Ok(parameters)
    }

    fn set(&mut self, (keyword, value): Pair, source: Source) -> Result<()> {
        let is_valid = keyword == "password" || str::from_utf8(&value).is_ok();
        self.0.insert(keyword, (value, source));
        if !is_valid {
            fail!("{} is not UTF-8", self.describe(keyword));
        }
        Ok(())
    }

    pub fn refuse_unsupported(&self) -> Result<()> {
        for (keyword, harmless, fix) in UNSUPPORTED {
            if self
                .get(keyword)
                .is_some_and(|value| !harmless.contains(&value))
            {
                fail!(
                    "the value of {} is not supported; {fix}",
                    self.describe(keyword)
                );
            }
        }
        Ok(())
    }

    /// The keyword and where it was set, for an error.
    pub fn describe(&self, keyword: &str) -> String {
        match self.0.get(keyword) {
            Some((_, Source::Variable(name))) => format!("{keyword} (from {name})"),
            Some((_, Source::Service(file))) => format!("{keyword} (from {})", file.display()),
            Some((_, Source::Url)) | None => keyword.to_owned(),
        }
    }

    pub fn is_in_url(&self, keyword: &str) -> bool {
        matches!(self.0.get(keyword), Some((_, Source::Url)))
    }

    pub fn password(&self) -> Option<&[u8]> {
        self.0
            .get("password")
            .map(|(value, _)| value.as_slice())
            .filter(|value| !value.is_empty())
    }

    /// The value, even if it is empty.
    pub fn text(&self, keyword: &str) -> Option<&str> {
        str::from_utf8(&self.0.get(keyword)?.0).ok()
    }

    /// The value. An empty one hides the environment's, and so asks for the default.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.text(keyword).filter(|value| !value.is_empty())
    }

    /// The entries of a value that is a list.
    pub fn list(&self, keyword: &str) -> Vec<&str> {
        self.get(keyword)
            .map_or_else(Vec::new, |value| value.split(',').collect())
    }

    pub fn integer(&self, keyword: &str) -> Result<Option<i32>> {
        match self
            .text(keyword)
            .map(|value| value.trim().parse())
            .transpose()
        {
            Ok(number) => Ok(number),
            Err(_) => fail!("{} must be a whole number", self.describe(keyword)),
        }
    }

    /// The meaning of a value that must be one of these names.
    pub fn choice<T: Copy>(&self, keyword: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.text(keyword) else {
            return Ok(None);
        };
        let Some((_, meaning)) = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(value))
        else {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            fail!(
                "{} must be one of {}",
                self.describe(keyword),
                names.join(", ")
            );
        };
        Ok(Some(*meaning))
    }
}
