//! Which variant of an enum a text names.

/// The variant of this name, or the only one that differs from it just in letter case and in what
/// stands between words. Otherwise the text, for serde to refuse.
pub(super) fn named<'a>(text: &'a str, variants: &[&'a str]) -> &'a str {
    if variants.contains(&text) {
        return text;
    }
    let mut alike = variants
        .iter()
        .filter(|variant| letters(variant).eq(letters(text)));
    match (alike.next(), alike.next()) {
        (Some(only), None) => only,
        _ => text,
    }
}

/// A sign at either end, as in `A-`, or between digits, as in `1.5`, is part of the name.
fn letters(name: &str) -> impl Iterator<Item = char> {
    let name = name.trim();
    let is_gap = |c: char| c.is_whitespace() || matches!(c, '_' | '-' | '.');
    let is_between_words = move |at: usize, gap: char| {
        let before = name[..at].chars().rfind(|c| !is_gap(*c));
        match (before, name[at..].chars().find(|c| !is_gap(*c))) {
            (Some(before), Some(after)) => !(before.is_numeric() && after.is_numeric()),
            // An abbreviation, such as `Mr.`.
            (Some(before), None) => gap == '.' && before.is_alphabetic(),
            (None, _) => false,
        }
    };
    // No variant's name is longer, and a long run of gaps would take quadratic time.
    let is_short = name.len() <= 256;
    name.char_indices()
        .filter(move |&(at, c)| !(is_short && is_gap(c) && is_between_words(at, c)))
        .flat_map(|(_, c)| c.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::named;

    #[test]
    fn only_case_and_gaps_between_words_may_differ() {
        let variants = ["InProgress", "A", "B-", "15", "Mr"];
        for (text, variant) in [(" in progress", "InProgress"), ("b-", "B-"), ("MR.", "Mr")] {
            assert_eq!(named(text, &variants), variant);
        }
        for text in ["A-", "-A", "@A", "B", "1.5", "-15"] {
            assert_eq!(named(text, &variants), text);
        }
    }
}
