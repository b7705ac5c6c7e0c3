//! The `on` patterns of transitions: `*` is any text, and `?` is one character.

use std::cmp::Reverse;

pub fn matches(pattern: &str, status: &str) -> bool {
    let status: Vec<char> = status.chars().collect();
    // Whether the pattern so far matches each beginning of the status, by its length.
    let mut fits: Vec<bool> = (0..=status.len()).map(|length| length == 0).collect();
    for wanted in pattern.chars() {
        if wanted == '*' {
            let shortest = fits.iter().position(|fits| *fits).unwrap_or(fits.len());
            fits[shortest..].fill(true);
        } else {
            let longer = status
                .iter()
                .zip(&fits)
                .map(|(found, fits)| *fits && (wanted == '?' || wanted == *found));
            fits = [false].into_iter().chain(longer).collect();
        }
    }
    fits[status.len()]
}

/// Sorts the most specific pattern first, in Spring Batch's order: `foo`, `fo?`, `???`, `*foo*`,
/// `foo*`, `*`.
pub fn generality(pattern: &str) -> impl Ord + use<> {
    let stars = pattern.matches('*').count();
    let marks = pattern.matches('?').count();
    (
        stars > 0,
        Reverse(stars),
        marks,
        Reverse(pattern.chars().count()),
        pattern.to_owned(),
    )
}
