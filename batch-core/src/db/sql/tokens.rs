use crate::db::Dialect;

/// Splits SQL into words, placeholders, quoted text, comments and single characters.
pub fn tokens<'a>(mut rest: &'a str, dialect: &dyn Dialect) -> impl Iterator<Item = &'a str> {
    std::iter::from_fn(move || {
        let (token, after) = rest.split_at(
            dialect
                .own_token(rest)
                .unwrap_or_else(|| standard_token(rest)),
        );
        rest = after;
        Some(token).filter(|token| !token.is_empty())
    })
}

/// The length of the token that starts here.
fn standard_token(text: &str) -> usize {
    match text.as_bytes() {
        [b'-', b'-', ..] => through(text, 2, "\n"),
        [b'/', b'*', ..] => through(text, 2, "*/"),
        [b'\'' | b'"', ..] => quoted(text.as_bytes(), false),
        [b':', b':', ..] => 2,
        [b'?', ..] => until(text, 1, |c| !c.is_ascii_digit()),
        [b'$' | b':', ..] => until(text, 1, |c| !is_of_word(c)),
        _ if text.starts_with(is_of_word) => until(text, 0, |c| !is_of_word(c) && c != '$'),
        _ => text.chars().next().map_or(0, char::len_utf8),
    }
}

/// The length of the text up to and with the first `end` after `start`.
pub fn through(text: &str, start: usize, end: &str) -> usize {
    text[start..]
        .find(end)
        .map_or(text.len(), |at| start + at + end.len())
}

/// The length of the text before the first character after `start` that ends it.
pub fn until(text: &str, start: usize, ends: fn(char) -> bool) -> usize {
    text[start..].find(ends).map_or(text.len(), |at| start + at)
}

/// The tokens without white space and comments.
pub fn words<'a>(sql: &'a str, dialect: &dyn Dialect) -> Vec<&'a str> {
    tokens(sql, dialect)
        .filter(|token| !is_blank(token))
        .collect()
}

/// Whether a token is white space or a comment.
pub fn is_blank(token: &str) -> bool {
    token.trim().is_empty() || token.starts_with("--") || token.starts_with("/*")
}

/// Whether a word is one of these, in any letter case.
pub fn is_any(word: &str, keywords: &[&str]) -> bool {
    keywords
        .iter()
        .any(|keyword| word.eq_ignore_ascii_case(keyword))
}

/// Whether a character can be a part of an unquoted name.
pub fn is_of_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The length of the quoted text that starts here. A doubled quote does not end it.
pub fn quoted(text: &[u8], has_escapes: bool) -> usize {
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
