use crate::db::Dialect;

/// Splits SQL into words, placeholders, quoted text, comments and single characters.
pub(crate) fn tokens(mut rest: &str, dialect: Dialect) -> impl Iterator<Item = &str> {
    let postgres = dialect == Dialect::Postgres;
    std::iter::from_fn(move || {
        let through = |start: usize, end: &str| rest[start..].find(end).map_or(rest.len(), |at| start + at + end.len());
        let until = |start: usize, ends: fn(char) -> bool| rest[start..].find(ends).map_or(rest.len(), |at| start + at);
        let word = |start: usize| until(start, |c| !is_of_word(c));
        let length = match rest.as_bytes() {
            [] => return None,
            [b'-', b'-', ..] if postgres => until(2, |c| c == '\n' || c == '\r'),
            [b'-', b'-', ..] => through(2, "\n"),
            [b'/', b'*', ..] if postgres => nested_comment(rest.as_bytes()),
            [b'/', b'*', ..] => through(2, "*/"),
            [b'\'' | b'"', ..] => quoted(rest.as_bytes(), false),
            [b'`', ..] if !postgres => quoted(rest.as_bytes(), false),
            [b'[', ..] if !postgres => through(1, "]"),
            [b'e' | b'E', b'\'', ..] if postgres => 1 + quoted(&rest.as_bytes()[1..], true),
            [b':', b':', ..] => 2,
            [b'$', ..] if postgres && rest[word(1)..].starts_with('$') => through(word(1) + 1, &rest[..=word(1)]),
            [b'?', ..] => until(1, |c| !c.is_ascii_digit()),
            [b'$' | b':', ..] => word(1),
            _ if rest.starts_with(is_of_word) => until(0, |c| !is_of_word(c) && c != '$'),
            _ => rest.chars().next().map_or(0, char::len_utf8),
        };
        let (token, after) = rest.split_at(length);
        rest = after;
        Some(token)
    })
}

/// The tokens without white space and comments.
pub(crate) fn words(sql: &str, dialect: Dialect) -> Vec<&str> {
    tokens(sql, dialect).filter(|token| !is_blank(token)).collect()
}

pub(crate) fn is_blank(token: &str) -> bool {
    token.trim().is_empty() || token.starts_with("--") || token.starts_with("/*")
}

pub(crate) fn is_any(word: &str, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword))
}

pub(super) fn is_of_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The length of the quoted text that starts here. A doubled quote does not end it.
fn quoted(text: &[u8], has_escapes: bool) -> usize {
    let mut at = 1;
    while at < text.len() {
        match text[at..] {
            [b'\\', ..] if has_escapes => at += 2,
            [first, second, ..] if first == text[0] && second == first => at += 2,
            [last, ..] if last == text[0] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

/// The length of the comment that starts here, with the comments inside it.
fn nested_comment(text: &[u8]) -> usize {
    let mut depth = 0;
    let mut at = 0;
    while at < text.len() {
        match text[at..] {
            [b'/', b'*', ..] => depth += 1,
            [b'*', b'/', ..] if depth == 1 => return at + 2,
            [b'*', b'/', ..] => depth -= 1,
            _ => {
                at += 1;
                continue;
            }
        }
        at += 2;
    }
    text.len()
}
