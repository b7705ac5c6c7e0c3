//! Finds the records of a file with line ends.

use batch_core::error::{ParseError, Result};
use batch_core::file::Input;

use super::FixedWidth;

/// Old systems end a file with the character SUB.
const END_MARK: &str = "\u{1a}";

impl FixedWidth {
    pub(super) fn take_header_lines(&self, input: &mut Input) -> Result<String> {
        let mut header = String::new();
        for _ in 0..self.header_lines {
            let Some((_, length)) = input.line_at(0)? else {
                break;
            };
            header += input.take(length, 1)?;
            self.tally.ignore("header line", 1);
        }
        Ok(header)
    }

    /// Whether only the trailer is left, which it then counts. That is not consumed, since the file
    /// may yet grow.
    fn count_trailer(&self, input: &mut Input) -> Result<bool> {
        let mut from = 0;
        let mut lines = 0;
        let mut empty = 0;
        while lines <= self.trailer_lines {
            let Some((length, with_end)) = input.line_at(from)? else {
                self.tally.ignore("trailer line", lines as u64);
                self.tally.ignore("empty row", empty);
                return Ok(true);
            };
            match input.window()[from..from + length].trim_ascii() {
                [] if self.keeps_empty_rows => lines += 1,
                [] | [0x1a] => empty += 1,
                _ => lines += 1,
            }
            from += with_end;
        }
        Ok(false)
    }

    /// Cuts the next record into `self.values`, and gives its layout.
    #[inline]
    pub(super) fn cut_line(&mut self, input: &mut Input) -> Result<Option<usize>> {
        loop {
            if self.trailer_lines > 0 && self.count_trailer(input)? {
                return Ok(None);
            }
            let Some((length, with_end)) = input.line_at(0)? else {
                return Ok(None);
            };
            let line = &input.take(with_end, 1)?[..length];
            if (line.trim_ascii().is_empty() && !self.keeps_empty_rows) || line == END_MARK {
                self.tally.ignore("empty row", 1);
                continue;
            }
            let which = self
                .layout_of(line.as_bytes(), false)
                .ok_or_else(|| self.unknown_tag())?;
            if self.layouts[which].ignored {
                self.ignore_layout(which);
                continue;
            }
            self.cut(which, line)?;
            if length == with_end && self.values.ends_in_field {
                let why = "the file ends inside a field, with no line end, so it is cut short";
                return Err(ParseError::new(why).into());
            }
            return Ok(Some(which));
        }
    }

    #[inline]
    fn cut(&mut self, which: usize, line: &str) -> Result<()> {
        let layout = &self.layouts[which];
        let fields = &line[layout.tag.len()..];
        if !self.by_bytes {
            if self.has_exact_length {
                check_length(
                    layout.tag.chars().count(),
                    fields.chars().count(),
                    layout.width(),
                    "characters",
                )?;
            }
            return self.values.by_chars(layout, line);
        }
        let mut bytes = Vec::with_capacity(fields.len());
        self.charset
            .encode(fields, &mut bytes)
            .map_err(|character| {
                ParseError::new(format!("the width of {character:?} in bytes is not known"))
            })?;
        if self.has_exact_length {
            check_length(self.tags[which].len(), bytes.len(), layout.width(), "bytes")?;
        }
        self.values.by_bytes(layout, &bytes)
    }
}

fn check_length(tag: usize, found: usize, wanted: usize, unit: &str) -> Result<(), ParseError> {
    if found == wanted {
        return Ok(());
    }
    Err(ParseError::new(format!(
        "the line has {} {unit}, and its layout {}",
        tag + found,
        tag.saturating_add(wanted)
    )))
}
