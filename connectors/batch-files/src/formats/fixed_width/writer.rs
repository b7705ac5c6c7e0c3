//! Joins the values of an item into a record.

use std::borrow::Cow;
use std::iter::repeat_n;
use std::path::Path;

use batch_core::error::{Result, fail};
use batch_core::file::{Charset, Encode, Framing};
use batch_core::record::Value;
use jiff::civil::{Date, DateTime};
use serde::Serialize;

use super::digits::{to_overpunch, to_packed, zero_padded};
use super::layout::{Field, Kind};
use super::{FixedWidth, Layout};
use crate::FileWriter;
use crate::formats::unfit;
use crate::writer::encode_text;

/// Writes records whose fields stand in fixed columns. A value that does not fit is refused, never
/// cut.
pub type FixedWidthWriter = FileWriter<FixedWidth>;

impl FixedWidthWriter {
    /// Writes this file, with one layout, or one for each variant of an enum.
    pub fn new(path: impl AsRef<Path>, layouts: impl IntoIterator<Item = Layout>) -> Self {
        Self::with_format(path, FixedWidth::new(layouts))
    }

    /// Ends lines with CRLF.
    pub fn crlf(mut self) -> Self {
        self.format.line_end = "\r\n";
        self
    }

    /// Counts widths in bytes of the file's encoding, and not in characters.
    pub fn by_bytes(mut self) -> Self {
        self.format.by_bytes = true;
        self
    }

    /// Writes nothing between records, nor after a header or footer. Widths are then in bytes.
    pub fn no_line_ends(mut self) -> Self {
        self.format.line_end = "";
        self.by_bytes()
    }
}

impl Framing for FixedWidth {
    fn options(&self) -> String {
        let layouts: String = self.layouts.iter().map(Layout::shape).collect();
        let line_end = match self.line_end {
            "\n" => "",
            "" => ", no line ends",
            _ => ", CRLF",
        };
        format!(
            "fixed width in the layout {:08x}{line_end}{}",
            xxhash_rust::xxh3::xxh3_64(layouts.as_bytes()) as u32,
            if self.by_bytes { ", by bytes" } else { "" }
        )
    }

    fn set_charset(&mut self, charset: Charset) -> bool {
        self.charset = charset;
        self.by_bytes
    }

    fn opening(&mut self, header: &str, _: bool) -> Result<String> {
        self.prepare().map(|()| header.to_owned())
    }

    fn line_end(&self) -> &str {
        self.line_end
    }
}

/// A value as the text of its field, which may be too short or too long.
fn spell<'v>(
    field: &Field,
    value: Value<'v>,
    charset: Charset,
) -> Result<Cow<'v, str>, &'static str> {
    Ok(match (&field.kind, value) {
        (_, Value::Null) => "".into(),
        (Kind::Text, Value::Text(text)) => text.into(),
        (Kind::Text | Kind::Filler | Kind::Packed { .. }, other) => other.to_string().into(),
        (Kind::Number(places), number) => zero_padded(&number.to_string(), *places, field.width)
            .ok_or("not a number with so few decimals")?
            .into(),
        (Kind::Overpunch(places), number) => {
            to_overpunch(&number.to_string(), *places, field.width, charset)
                .ok_or("not a number with so few digits and decimals")?
                .into()
        }
        (Kind::Date(pattern), date) => {
            let date = date.to_string();
            let time = date
                .parse::<DateTime>()
                .or_else(|_| date.parse::<Date>().map(DateTime::from));
            let time = time.map_err(|_| "not a date")?;
            if pattern.contains("%y") && !(1969..=2068).contains(&time.year()) {
                return Err("a year of two digits is from 1969 to 2068");
            }
            jiff::fmt::strtime::format(pattern, time)
                .map_err(|_| "not a date")?
                .into()
        }
    })
}

impl FixedWidth {
    /// Appends text, and gives its width.
    #[inline]
    fn append(&self, text: &str, out: &mut Vec<u8>) -> Result<usize> {
        if !self.by_bytes {
            out.extend_from_slice(text.as_bytes());
            return Ok(text.chars().count());
        }
        let start = out.len();
        encode_text(self.charset, text, out).map(|()| out.len() - start)
    }

    fn join(&self, layout: &Layout, out: &mut Vec<u8>) -> Result<()> {
        let row = &self.row;
        let space = if self.by_bytes && self.charset.is_ebcdic() {
            0x40
        } else {
            b' '
        };
        let mut digits = itoa::Buffer::new();
        self.append(&layout.tag, out)?;
        for field @ Field { name, width, kind } in &layout.fields {
            let value = match row.names().iter().position(|own| own == name) {
                _ if *kind == Kind::Filler => Value::Null,
                Some(column) => row.get(0, column),
                None => fail!(
                    "the item has no field `{name}`; its fields are {}",
                    row.names().join(", ")
                ),
            };
            let bad = |why: &str| {
                unfit(format_args!(
                    "field `{name}` holds {:?}: {why}",
                    value.to_string()
                ))
            };
            match (kind, value) {
                (Kind::Number(0), Value::Int(number @ 0..))
                    if !self.by_bytes && digits.format(number).len() <= *width =>
                {
                    let text = digits.format(number);
                    out.extend(repeat_n(b'0', width - text.len()).chain(text.bytes()));
                }
                (&Kind::Packed { places, is_signed }, number) if number != Value::Null => out
                    .extend(
                        to_packed(&number.to_string(), places, *width, is_signed)
                            .ok_or_else(|| bad("not a number that this packed field holds"))?,
                    ),
                _ => {
                    let text = spell(field, value, self.charset).map_err(bad)?;
                    if memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some() {
                        return Err(bad("it has a line break"));
                    }
                    let unit = if self.by_bytes { "bytes" } else { "characters" };
                    let padding = width
                        .checked_sub(self.append(&text, out)?)
                        .ok_or_else(|| bad(&format!("wider than {width} {unit}")))?;
                    out.extend(repeat_n(space, padding));
                }
            }
        }
        Ok(())
    }
}

impl<T: Serialize> Encode<T> for FixedWidth {
    fn encode(&mut self, item: &T, _: bool, out: &mut Vec<u8>) -> Result<()> {
        let before = self.row.variant();
        self.row.clear();
        if !self.row.push(item).map_err(unfit)? || self.row.variant() != before {
            self.row.reset(Vec::new());
            self.row.push(item).map_err(unfit)?;
        }
        let variant = self.row.variant();
        let is_its = |layout: &Layout| {
            !layout.ignored
                && layout
                    .variant
                    .as_deref()
                    .is_none_or(|own| Some(own) == variant)
        };
        let Some(which) = self.layouts.iter().position(is_its) else {
            fail!("there is no layout for `{}`", variant.unwrap_or("the item"));
        };
        let start = out.len();
        let layout = &self.layouts[which];
        self.join(layout, out)?;
        if self.layouts.len() > 1
            && let Some(other) = self.layout_of(&out[start..], self.by_bytes)
            && self.layouts[other].tag != layout.tag
        {
            return Err(unfit(format_args!(
                "its record would be read back as one of the type {}",
                self.layouts[other].tag
            )));
        }
        self.append(self.line_end, out).map(drop)
    }

    fn preview(&self, item: &T) -> Option<String> {
        batch_core::item::preview_as_json(item)
    }
}
