//! Finds the records of a file without line ends, by their lengths.

use batch_core::error::{Context, ParseError, Result, fail};
use batch_core::file::Input;

use super::FixedWidth;

/// Widens the window to this many bytes, or to the end, and gives how many of them there are.
fn fetch(input: &mut Input, bytes: usize) -> Result<usize> {
    while input.window().len() < bytes && !input.at_end() {
        input.more()?;
    }
    Ok(input.window().len().min(bytes))
}

impl FixedWidth {
    /// In bytes. An ignored layout without fields does not say.
    fn own_length(&self, which: usize) -> Option<usize> {
        let layout = &self.layouts[which];
        let length = self.tags[which].len().saturating_add(layout.width());
        (length > 0 && !(layout.ignored && layout.fields.is_empty())).then_some(length)
    }

    /// The length of a record that has no layout to tell it.
    fn common_length(&self) -> Result<usize> {
        let mut lengths = (0..self.layouts.len()).filter_map(|which| self.own_length(which));
        match lengths.next() {
            Some(first) if lengths.all(|other| other == first) => Ok(first),
            _ => fail!(
                "the layouts do not have one length, so without line ends each type of record \
                 needs a layout of its full length"
            ),
        }
    }

    /// Each character of the result stands for a byte.
    pub(super) fn take_header_records(&self, input: &mut Input) -> Result<String> {
        let mut header = String::new();
        for _ in 0..self.header_lines {
            let length @ 1.. = fetch(input, self.common_length()?)? else {
                break;
            };
            header.extend(input.take_bytes(length, 1)?.iter().copied().map(char::from));
            self.tally.ignore("header line", 1);
        }
        Ok(header)
    }

    /// Whether these last bytes are only what an editor or a transfer adds to a file.
    fn is_end_mark(&self, rest: &[u8]) -> bool {
        let mut text = String::new();
        rest.len() <= 3
            && self.charset.decode(rest, &mut text)
            && text.chars().all(|c| matches!(c, '\n' | '\r' | '\u{1a}'))
    }

    /// Whether only the trailer is left, which it then counts.
    fn count_trailer_records(&self, input: &mut Input) -> Result<bool> {
        let length = self.common_length()?;
        let trailer = length.saturating_mul(self.trailer_lines);
        let left = fetch(input, trailer.saturating_add(length))?;
        let is_last = left <= trailer
            || (left - trailer < length && self.is_end_mark(&input.window()[trailer..]));
        if is_last {
            self.tally
                .ignore("trailer line", left.min(trailer).div_ceil(length) as u64);
        }
        Ok(is_last)
    }

    fn is_blank(&self, record: &[u8]) -> bool {
        let space = if self.charset.is_ebcdic() { 0x40 } else { b' ' };
        record.iter().all(|byte| *byte == space)
    }

    /// Cuts the next record into `self.values`, and gives its layout.
    pub(super) fn cut_record(&mut self, input: &mut Input) -> Result<Option<usize>> {
        loop {
            let longest_tag = self.tags.iter().map(Vec::len).max().unwrap_or(0);
            if fetch(input, longest_tag.max(4))? == 0
                || (self.trailer_lines > 0 && self.count_trailer_records(input)?)
            {
                return Ok(None);
            }
            let which = self.layout_of(input.window(), true);
            let own_length = which.and_then(|which| self.own_length(which));
            if own_length.is_none_or(|length| length > input.window().len())
                && self.is_end_mark(input.window())
            {
                self.tally.ignore("empty row", 1);
                return Ok(None);
            }
            let line = input.line();
            let length = own_length
                .map_or_else(|| self.common_length(), Ok)
                .with_context(|| format!("cannot tell where record {line} ends"))?;
            let found = fetch(input, length)?;
            let record = input.take_bytes(found, 1)?;
            if found < length {
                return Err(ParseError::new(format!(
                    "the last record has {found} of {length} bytes, so the file is cut short or \
                     the layout has a wrong width"
                ))
                .into());
            }
            if !self.keeps_empty_rows && self.is_blank(record) {
                self.tally.ignore("empty row", 1);
                continue;
            }
            let which = which.ok_or_else(|| self.unknown_tag())?;
            if self.layouts[which].ignored {
                self.ignore_layout(which);
                continue;
            }
            self.values
                .by_bytes(&self.layouts[which], &record[self.tags[which].len()..])?;
            return Ok(Some(which));
        }
    }
}
