/// Whether this is a URL that has been through [`without_passwords`].
pub(crate) fn has_hidden_password(text: &str) -> bool {
    text.contains("://") && (text.contains(":***@") || text.contains("password=***"))
}

/// Hides the password of every URL in a text.
pub(crate) fn without_passwords(text: &str) -> String {
    let ends_url = |c: char| c.is_whitespace() || c == '"';
    let hide = |word: &str| {
        let Some((before, mut rest)) = word.split_once("://") else { return word.to_owned() };
        let mut hidden = format!("{before}://");
        // A password may hold any character, but a `@` after the first `/` and `:` of a plain URL is in its path.
        let user = rest.split_once(':').filter(|(user, _)| !user.contains(['/', '?']));
        if let Some(((user, _), (_, host))) = user.zip(user.and_then(|(_, after)| after.rsplit_once('@'))) {
            hidden += &format!("{user}:***@");
            rest = host;
        }
        for part in rest.split_inclusive(['?', '&']) {
            match part.strip_prefix("password=") {
                Some(value) => {
                    hidden += &format!(
                        "password=***{}",
                        &value[value.trim_end_matches(|c| ends_url(c) || "&'\\".contains(c)).len()..]
                    )
                }
                None => hidden += part,
            }
        }
        hidden
    };
    if text.contains("://") { text.split_inclusive(ends_url).map(hide).collect() } else { text.to_owned() }
}
