//! libpq's URL: `postgres://[user[:password]@][host[:port],..][/dbname][?keyword=value&..]`.
//!
//! It is not a URL by the standard, which has no list of hosts and no `#` or `?` in a password.

use batch_core::error::{Result, fail};
use percent_encoding::percent_decode_str;

use super::parameters::{Pair, pair};

const ESCAPE: &str =
    "in a user name, password or database name, write @ as %40, / as %2F and & as %26";

/// The pairs in their order. A later one overrides an earlier one.
pub(super) fn parse(url: &str) -> Result<Vec<Pair>> {
    let (credentials, rest) =
        split_credentials(url.split_once("://").map_or(url, |(_, rest)| rest))?;
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = location.split_once('/').unwrap_or((location, ""));
    // The first `@` may have been in the password, whose end would then be shown as a host or
    // database.
    if servers.contains('@') || (database.contains('@') && !password.is_empty()) {
        fail!("it has more than one @; {ESCAPE}");
    }
    let (hosts, ports): (Vec<&str>, Vec<&str>) =
        servers.split(',').map(split_port).collect::<Result<_>>()?;
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", database),
    ];
    let mut pairs: Vec<Pair> = parts
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(keyword, text)| (*keyword, decode(text)))
        .collect();
    pairs.extend(parse_query(query)?);
    Ok(pairs)
}

fn split_credentials(text: &str) -> Result<(&str, &str)> {
    let Some((before, after)) = text.split_once('@') else {
        return Ok(("", text));
    };
    let is_in_query = before.split_once('?').is_some_and(|(_, query)| {
        query
            .split('&')
            .filter_map(|part| part.split_once('='))
            .any(|(name, value)| pair(name, decode(value)).is_some())
    });
    if is_in_query {
        return Ok(("", text));
    }
    // What stands before a `/` is a host, or else a user and the start of a password.
    match before
        .split_once('/')
        .map(|(start, _)| start.rsplit_once(':'))
    {
        Some(None) => Ok(("", text)),
        Some(Some((_, port))) if port.parse::<u16>().is_ok() => {
            fail!("it can be read in two ways; {ESCAPE}")
        }
        _ => Ok((before, after)),
    }
}

fn split_port(server: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    match bracketed
        .split_once("]:")
        .or_else(|| Some((bracketed.strip_suffix(']')?, "")))
    {
        Some((address, port)) if !address.is_empty() => Ok((address, port)),
        _ => fail!("write an IPv6 host as [address] or [address]:port"),
    }
}

fn parse_query(query: &str) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    let mut follows_secret = false;
    for part in query.split('&').filter(|part| !part.is_empty()) {
        let Some((name, value)) = part.split_once('=') else {
            fail!("a parameter is not of the form keyword=value; {ESCAPE}");
        };
        let name = percent_decode_str(name).decode_utf8_lossy();
        match pair(&name, decode(value)) {
            Some(pair) => pairs.push(pair),
            None if follows_secret || part.contains('@') => {
                fail!("a parameter has an unknown keyword; {ESCAPE}")
            }
            None => fail!(
                "`{name}` is not a connection keyword; give a server setting as \
                 options=-c{name}%3DVALUE"
            ),
        }
        follows_secret |= name.ends_with("password") || name.ends_with("secret");
    }
    Ok(pairs)
}

fn decode(text: &str) -> Vec<u8> {
    percent_decode_str(text).collect()
}
