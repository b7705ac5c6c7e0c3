//! What a user says of one type of record.

use jiff::civil::DateTime;

/// The fields of one type of fixed-width record, from left to right. Widths are in characters,
/// unless the reader or writer counts bytes.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Layout {
    pub(super) tag: String,
    pub(super) variant: Option<String>,
    pub(super) ignored: bool,
    pub(super) fields: Vec<Field>,
}

#[derive(Debug, Clone)]
pub(super) struct Field {
    pub name: String,
    pub width: usize,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Kind {
    Text,
    /// With this many implied decimal places.
    Number(usize),
    Overpunch(usize),
    Packed {
        places: usize,
        is_signed: bool,
    },
    Date(String),
    Filler,
}

impl Layout {
    /// The layout of every line.
    pub fn new() -> Self {
        Self::default()
    }

    /// The layout of the lines that start with this text. Its fields begin after it. Where
    /// several tags fit a line, the longest has it.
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
            Kind::Overpunch(places) => format!("{name}:{width}.{places} overpunch;"),
            Kind::Packed { places, is_signed } => {
                format!("{name}:{width}.{places} packed {is_signed};")
            }
            Kind::Date(pattern) => format!("{name}:{width} {pattern};"),
            Kind::Filler => format!("{width};"),
        };
        format!(
            "{}({})",
            self.tag,
            self.fields.iter().map(field).collect::<String>()
        )
    }

    /// Such lines are not read, and are counted as ignored.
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

    /// A number with `places` implied decimals and its sign in its last digit, as COBOL's `PIC S9`:
    /// with two places, `00125}` is -12.50.
    pub fn overpunch(self, name: &str, width: usize, places: usize) -> Self {
        self.field(name, width, Kind::Overpunch(places))
    }

    /// A packed decimal, COBOL's `COMP-3`, with `places` implied decimals. It has `2 * bytes - 1`
    /// digits. Its bytes may look like a line end, so the file must have none.
    pub fn packed(self, name: &str, bytes: usize, places: usize) -> Self {
        self.field(
            name,
            bytes,
            Kind::Packed {
                places,
                is_signed: true,
            },
        )
    }

    /// As [`packed`](Self::packed), written with the sign `F`.
    pub fn unsigned_packed(self, name: &str, bytes: usize, places: usize) -> Self {
        self.field(
            name,
            bytes,
            Kind::Packed {
                places,
                is_signed: false,
            },
        )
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

    /// The sum of the fields' widths.
    pub(super) fn width(&self) -> usize {
        self.fields
            .iter()
            .fold(0, |sum, field| sum.saturating_add(field.width))
    }

    pub(super) fn has_packed(&self) -> bool {
        self.fields
            .iter()
            .any(|field| matches!(field.kind, Kind::Packed { .. }))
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
