//! Files that were joined end to end repeat their header, perhaps spelled or ordered otherwise.

use std::borrow::Cow;

use batch_core::record::same_name;

pub enum Likeness {
    Same,
    /// It names the header's columns in other places.
    Reordered,
    Data,
}

pub struct Header {
    names: Vec<String>,
    /// For each first byte of a name, a bit for each last byte, both folded to 6 bits. That rules
    /// out nearly every row at a glance.
    ends: [u64; 64],
    /// How many of the first three fields must pass that test.
    needed: usize,
}

impl Header {
    pub fn new(names: &[String]) -> Self {
        let names: Vec<String> = names.iter().map(|name| name.trim().to_owned()).collect();
        let mut ends = [0; 64];
        for name in &names {
            let letters = name.trim_matches(|c: char| !c.is_alphanumeric());
            let cases = [name.clone(), letters.to_lowercase(), letters.to_uppercase()];
            for first in cases.iter().filter_map(|name| name.bytes().next()) {
                for last in cases.iter().filter_map(|name| name.bytes().next_back()) {
                    ends[fold(first)] |= 1 << fold(last);
                }
            }
        }
        let named = names.iter().take(3).filter(|name| !name.is_empty());
        Self {
            needed: named.count().min(2),
            names,
            ends,
        }
    }

    #[inline]
    pub fn may_be<'t>(&self, fields: impl Iterator<Item = &'t [u8]>) -> bool {
        let passes = |field: &&[u8]| match field {
            // A byte order mark, or padding.
            [0xef, ..] => true,
            [b' ', ..] | [.., b' '] => self.has_ends(field.trim_ascii()),
            _ => self.has_ends(field),
        };
        fields.take(3).filter(passes).count() >= self.needed
    }

    /// Whether this begins and ends as one of the names does.
    #[inline]
    pub fn has_ends(&self, text: &[u8]) -> bool {
        let ends = text.first().zip(text.last());
        ends.is_some_and(|(first, last)| self.ends[fold(*first)] >> fold(*last) & 1 == 1)
    }

    #[cold]
    pub fn compare<'t>(&self, cells: impl Iterator<Item = Cow<'t, str>>) -> Likeness {
        let named = self.names.iter().filter(|name| !name.is_empty()).count();
        // A single word is too easily data for more than its case to be overlooked.
        let is_alike = |cell: &str, name: &str| match named {
            1 => cell.eq_ignore_ascii_case(name),
            _ => cell == name || same_name(cell, name),
        };
        // The header's columns that the row names, each once.
        let mut found = Vec::new();
        let mut has_moved = false;
        let mut others = 0;
        for (place, cell) in cells.enumerate() {
            let cell = match cell.strip_prefix('\u{feff}') {
                Some(first) => first.trim_matches('"').trim(),
                None => cell.trim(),
            };
            if cell.is_empty() {
                continue;
            }
            let is_it = |own: &usize| {
                self.names
                    .get(*own)
                    .is_some_and(|name| is_alike(cell, name))
            };
            match [place].into_iter().chain(0..self.names.len()).find(is_it) {
                Some(own) if !found.contains(&own) => {
                    has_moved |= own != place;
                    found.push(own);
                }
                _ if others > found.len() => return Likeness::Data,
                _ => others += 1,
            }
        }
        match found.len() {
            count if has_moved && count > others.max(1) && count * 2 > named => Likeness::Reordered,
            count @ 1.. if !has_moved && count == named && others == 0 => Likeness::Same,
            _ => Likeness::Data,
        }
    }
}

/// Letters of either case become one number, and digits others.
#[inline]
fn fold(byte: u8) -> usize {
    usize::from((byte & 31) | ((byte & 64) >> 1))
}
