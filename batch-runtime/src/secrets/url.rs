//! Finding the password of a URL, without taking a port or the next field of a record for one.

use std::ops::Range;

const MASK: &str = "***";

/// Whether this is a URL that has been through [`without_passwords`].
pub(crate) fn has_hidden_password(text: &str) -> bool {
    text.contains("://") && (text.contains(":***@") || text.contains("password=***"))
}

/// Hides the password of every URL in a text.
pub(crate) fn without_passwords(text: &str) -> String {
    masked(text, &passwords(text, false))
}

/// As [`without_passwords`], for a parameter's value. If that is one URL, its password may have any
/// character in it.
pub(crate) fn value_without_passwords(value: &str) -> String {
    masked(value, &passwords_of_value(value))
}

pub(super) fn passwords_of_value(value: &str) -> Vec<Range<usize>> {
    passwords(
        value,
        value
            .split_once("://")
            .is_some_and(|(scheme, _)| !scheme.contains(char::is_whitespace)),
    )
}

fn masked(text: &str, passwords: &[Range<usize>]) -> String {
    let mut text = text.to_owned();
    passwords
        .iter()
        .rev()
        .for_each(|password| text.replace_range(password.clone(), MASK));
    text
}

fn passwords(text: &str, is_whole: bool) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    let mut separators = text.match_indices("://").map(|(at, _)| at).peekable();
    while let Some(at) = separators.next() {
        let start = at + 3;
        let rest = &text[start..separators.peek().copied().unwrap_or(text.len())];
        let rest = if is_whole {
            rest
        } else {
            rest.lines().next().unwrap_or_default()
        };
        let is_web = ["http", "https", "ws", "wss"]
            .iter()
            .any(|scheme| text[..at].ends_with(scheme));
        let of_user = after_user(rest, is_web, is_whole);
        let host = of_user.as_ref().map_or(0, |password| password.end);
        let in_query =
            in_query(&rest[host..], is_whole).map(|value| host + value.start..host + value.end);
        found.extend(
            of_user
                .into_iter()
                .chain(in_query)
                .map(|range| start + range.start..start + range.end),
        );
    }
    found
}

/// The password in `user:password@host`.
fn after_user(rest: &str, is_web: bool, is_whole: bool) -> Option<Range<usize>> {
    let (user, after) = rest.split_once(':')?;
    let first_at = after.find('@')?;
    let word = after[first_at..]
        .find(|c| !is_whole && (ends_url(c) || ends_field(c)))
        .map_or(after.len(), |at| first_at + at);
    let host_end = after[first_at..word]
        .find('?')
        .filter(|at| after[first_at + at..word].contains('='));
    let password = &after[..after[..host_end.map_or(word, |at| first_at + at)].rfind('@')?];

    let is_user = !user.contains(|c| ends_url(c) || ends_field(c) || "/?[".contains(c));
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let may_be_port = after_digits.len() < password.len()
        && after_digits.starts_with(|c| ends_url(c) || ends_field(c) || "/?#:)".contains(c));
    let is_port = may_be_port
        && (is_web
            || password.contains('=')
            || (!is_whole && password.contains(|c| ends_url(c) || ends_field(c))));
    let is_prose = !is_whole && password.starts_with(char::is_whitespace);
    (is_user && !is_port && !is_prose).then(|| user.len() + 1..user.len() + 1 + password.len())
}

/// The values of `password=`, and of names such as `sslpassword`, `oauth_client_secret` and
/// `scram_client_key`.
fn in_query(rest: &str, is_whole: bool) -> impl Iterator<Item = Range<usize>> {
    let url = if is_whole {
        rest
    } else {
        rest.split(ends_url).next().unwrap_or_default()
    };
    let mut start = url.find('?').map_or(url.len(), |at| at + 1);
    url[start..].split('&').filter_map(move |parameter| {
        let at = start;
        start += parameter.len() + 1;
        let (name, value) = parameter.split_once('=').filter(|(name, _)| {
            ["password", "client_secret", "client_key", "server_key"]
                .iter()
                .any(|end| name.ends_with(end))
                || is_encoded(name)
        })?;
        let value = if is_whole {
            value
        } else {
            value.trim_end_matches(['\'', '\\'])
        };
        Some(at + name.len() + 1..at + name.len() + 1 + value.len())
    })
}

/// A name such as `pass%77ord`. Web forms escape brackets in names, which hides nothing.
fn is_encoded(name: &str) -> bool {
    ["%6", "%7"].iter().any(|letter| name.contains(letter))
}

fn ends_url(c: char) -> bool {
    c.is_whitespace() || c == '"'
}

fn ends_field(c: char) -> bool {
    matches!(c, ',' | ';' | '|')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden_wherever_they_stand() {
        for (text, hidden) in [
            ("postgres://u:pw@h/d", "postgres://u:***@h/d"),
            (
                "see postgres://u:p w\"x@h/d now",
                "see postgres://u:***@h/d now",
            ),
            ("postgres://u:p@ss/w?rd@h/d", "postgres://u:***@h/d"),
            ("postgres://u:12/ab@h/d", "postgres://u:***@h/d"),
            (
                "postgres://u:pw@h/d?user=a@b",
                "postgres://u:***@h/d?user=a@b",
            ),
            (
                "'postgres://h/d?password=pw' failed",
                "'postgres://h/d?password=***' failed",
            ),
            (
                "x://h?sslpassword=a&password=b?password=c&d=e",
                "x://h?sslpassword=***&password=***&d=e",
            ),
            (
                "1,https://u:pw@b.example,bob@b.example",
                "1,https://u:***@b.example,bob@b.example",
            ),
            ("postgres://h?pass%77ord=pw", "postgres://h?pass%77ord=***"),
            ("a://u:1@h b://v:2@i", "a://u:***@h b://v:***@i"),
        ] {
            assert_eq!(without_passwords(text), hidden);
        }
    }

    #[test]
    fn a_value_that_is_one_url_may_have_any_password() {
        for password in ["a b", " a", "a\"b", "1, 2", "a@b c", "a\nb"] {
            assert_eq!(
                value_without_passwords(&format!("postgres://u:{password}@h/d")),
                "postgres://u:***@h/d"
            );
            assert_eq!(
                value_without_passwords(&format!("postgres://h?password={password}&a=b")),
                "postgres://h?password=***&a=b"
            );
        }
    }

    #[test]
    fn text_without_a_password_is_left_alone() {
        for text in [
            "https://b.example,2027-01-03T11:45,bob@b.example",
            "https://b.example:8080,bob@b.example",
            "https://b.example:8080/users/bob@b.example",
            "https://b.example\t11:45\tbob@b.example",
            "cannot get https://b.example: bob@b.example is unknown",
            "postgres://h:5432/d?user=bob@corp",
            "postgres://[::1]/d for bob@corp",
            "postgres://bob@h:5432/d refused bob@corp",
        ] {
            assert_eq!(without_passwords(text), text);
        }
    }
}
