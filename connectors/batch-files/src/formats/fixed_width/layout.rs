use std::borrow::Cow;
use std::iter::repeat_n;
use std::ops::Range;

use batch_core::error::{ParseError, Result, fail};
use batch_core::record::{Rows, Value};
use jiff::civil::{Date, DateTime};

use crate::formats::unfit;

/// The fields of one type of fixed-width record, from left to right. Widths are in characters.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Layout {
    pub(super) tag: String,
    pub(super) variant: Option<String>,
    pub(super) ignored: bool,
    fields: Vec<Field>,
}

#[derive(Debug, Clone)]
struct Field {
    name: String,
    width: usize,
    kind: Kind,
}

#[derive(Debug, Clone, PartialEq)]
enum Kind {
    Text,
    /// With this many implied decimal places.
    Number(usize),
    Date(String),
    Filler,
}

/// The values of one line.
#[derive(Default)]
pub(super) struct Cut {
    /// The line, and after it the values that had to be spelled anew.
    pub text: String,
    pub parts: Vec<Range<usize>>,
}

impl Cut {
    fn spell(&mut self, value: &str) -> Range<usize> {
        self.text += value;
        self.text.len() - value.len()..self.text.len()
    }
}

impl Layout {
    /// The layout of every line.
    pub fn new() -> Self {
        Self::default()
    }

    /// The layout of the lines that start with this text. Its fields begin after it.
    pub fn tagged(tag: &str) -> Self {
        Self {
            tag: tag.to_owned(),
            ..Self::default()
        }
    }

    /// The variant of the item's enum that such a line is.
    pub fn variant(self, name: &str) -> Self {
        Self {
            variant: Some(name.to_owned()),
            ..self
        }
    }

    /// All that decides where a value stands in a line, and how it is spelled.
    pub(super) fn shape(&self) -> String {
        let field = |Field { name, width, kind }: &Field| match kind {
            Kind::Text => format!("{name}:{width};"),
            Kind::Number(places) => format!("{name}:{width}.{places};"),
            Kind::Date(pattern) => format!("{name}:{width} {pattern};"),
            Kind::Filler => format!("{width};"),
        };
        format!(
            "{}({})",
            self.tag,
            self.fields.iter().map(field).collect::<String>()
        )
    }

    /// Such lines are not read, and not counted.
    pub fn ignore(self) -> Self {
        Self {
            ignored: true,
            ..self
        }
    }

    /// A field that is set flush left and padded with spaces.
    pub fn text(self, name: &str, width: usize) -> Self {
        self.field(name, width, Kind::Text)
    }

    /// A number that is set flush right. It is written with leading zeros, and read with zeros or
    /// spaces.
    pub fn number(self, name: &str, width: usize) -> Self {
        self.field(name, width, Kind::Number(0))
    }

    /// A number without a decimal point, whose last `places` digits are decimals: `001250` is
    /// 12.50.
    pub fn implied_decimal(self, name: &str, width: usize, places: usize) -> Self {
        self.field(name, width, Kind::Number(places))
    }

    /// A date in a `strftime` pattern of constant width, such as `%Y%m%d`.
    pub fn date(self, name: &str, pattern: &str) -> Self {
        let width =
            jiff::fmt::strtime::format(pattern, DateTime::constant(2000, 11, 22, 11, 22, 33, 0))
                .map_or(0, |text| text.chars().count());
        self.field(name, width, Kind::Date(pattern.to_owned()))
    }

    /// Columns that hold nothing of interest.
    pub fn filler(self, width: usize) -> Self {
        self.field("", width, Kind::Filler)
    }

    fn field(mut self, name: &str, width: usize, kind: Kind) -> Self {
        self.fields.push(Field {
            name: name.to_owned(),
            width,
            kind,
        });
        self
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.fields
            .iter()
            .filter(|field| field.kind != Kind::Filler)
            .map(|field| field.name.clone())
            .collect()
    }

    /// The values of a line. Editors trim trailing spaces, so a line may end early, but not inside
    /// a number.
    pub(super) fn cut(&self, line: &str, values: &mut Cut) -> Result<(), ParseError> {
        line.clone_into(&mut values.text);
        values.parts.clear();
        let mut rest = &line[self.tag.len()..];
        let is_ascii = line.is_ascii();
        for field in &self.fields {
            let end = match rest.as_bytes().get(..field.width) {
                Some(bytes) if is_ascii || bytes.is_ascii() => Some(field.width),
                _ => rest
                    .char_indices()
                    .map(|(at, _)| at)
                    .chain([rest.len()])
                    .nth(field.width),
            };
            let (start, text);
            start = line.len() - rest.len();
            (text, rest) = rest.split_at(end.unwrap_or(rest.len()));
            let bad = |why: &str| {
                ParseError::new(format!("column `{}` holds {text:?}: {why}", field.name))
            };
            let part = match &field.kind {
                Kind::Filler => continue,
                Kind::Text => {
                    start
                        ..start
                            + text
                                .bytes()
                                .rposition(|byte| byte != b' ')
                                .map_or(0, |last| last + 1)
                }
                _ if text.trim_ascii_start().is_empty() => start..start,
                _ if end.is_none() => return Err(bad("the line ends inside it")),
                Kind::Number(0) => {
                    start + text.len() - text.trim_ascii_start().len()
                        ..start + text.trim_ascii_end().len()
                }
                Kind::Number(places) => values.spell(
                    &with_point(text.trim_ascii(), *places)
                        .ok_or_else(|| bad("not a number with implied decimals"))?,
                ),
                Kind::Date(_) if text.bytes().all(|byte| byte == b'0') => start..start,
                Kind::Date(pattern) => values.spell(&match DateTime::strptime(pattern, text) {
                    Ok(time) if time.time() == jiff::civil::Time::MIN => time.date().to_string(),
                    Ok(time) => time.to_string(),
                    Err(_) => return Err(bad(&format!("not a date of the form {pattern}"))),
                }),
            };
            values.parts.push(part);
        }
        match rest.trim_ascii() {
            "" => Ok(()),
            more => Err(ParseError::new(format!(
                "the line is longer than its layout: {more:?} follows the last field"
            ))),
        }
    }

    pub(super) fn join(&self, row: &Rows, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(self.tag.as_bytes());
        let mut digits = itoa::Buffer::new();
        for Field { name, width, kind } in &self.fields {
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
            let text: Cow<'_, str> = match (kind, value) {
                (_, Value::Null) => "".into(),
                (Kind::Text | Kind::Filler, Value::Text(text)) => text.into(),
                (Kind::Text | Kind::Filler, other) => other.to_string().into(),
                (Kind::Number(0), Value::Int(number @ 0..))
                    if digits.format(number).len() <= *width =>
                {
                    let text = digits.format(number);
                    out.extend(repeat_n(b'0', width - text.len()).chain(text.bytes()));
                    continue;
                }
                (Kind::Number(places), number) => zero_padded(&number.to_string(), *places, *width)
                    .ok_or_else(|| bad("not a number with so few decimals"))?
                    .into(),
                (Kind::Date(pattern), date) => {
                    let time = date
                        .to_string()
                        .parse::<DateTime>()
                        .or_else(|_| date.to_string().parse::<Date>().map(DateTime::from));
                    time.and_then(|time| jiff::fmt::strtime::format(pattern, time))
                        .map_err(|_| bad("not a date"))?
                        .into()
                }
            };
            let padding = width
                .checked_sub(text.chars().count())
                .ok_or_else(|| bad(&format!("wider than {width} characters")))?;
            if memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some() {
                return Err(bad("it has a line break"));
            }
            out.extend_from_slice(text.as_bytes());
            out.extend(repeat_n(b' ', padding));
        }
        Ok(())
    }
}

/// One layout, where several may be given.
impl IntoIterator for Layout {
    type Item = Self;
    type IntoIter = std::iter::Once<Self>;

    fn into_iter(self) -> Self::IntoIter {
        std::iter::once(self)
    }
}

/// With an exponent, which no one takes for a thousands separator.
fn with_point(text: &str, places: usize) -> Option<String> {
    let digits = text.trim_matches(['+', '-']);
    let sign = if text.contains('-') { "-" } else { "" };
    (digits.bytes().all(|byte| byte.is_ascii_digit()) && text.len() - digits.len() < 2)
        .then(|| format!("{sign}{digits}e-{places}"))
}

fn zero_padded(number: &str, places: usize, width: usize) -> Option<String> {
    let (sign, digits) = number
        .strip_prefix('-')
        .map_or(("", number), |digits| ("-", digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = if places == 0 {
        fraction
    } else {
        fraction.trim_end_matches('0')
    };
    let all_digits = whole
        .bytes()
        .chain(fraction.bytes())
        .all(|byte| byte.is_ascii_digit())
        && !whole.is_empty();
    let digits = match places {
        0 => digits.to_owned(),
        _ => format!(
            "{}{fraction}{}",
            whole.trim_start_matches('0'),
            "0".repeat(places.checked_sub(fraction.len())?)
        ),
    };
    all_digits.then(|| format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len())))
}
