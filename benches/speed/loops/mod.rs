//! What a good programmer writes by hand.

mod files;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;

use anyhow::{Result, bail};

use crate::data::Book;

pub fn run(arguments: &[String]) -> Result<()> {
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["plain", input, chunk] => sqlite::plain::<Book>(input, chunk.parse()?),
        ["plain-wide", input, chunk] => sqlite::plain::<Wide>(input, chunk.parse()?),
        ["bulk", input] => sqlite::bulk(input),
        ["csv", input, chunk] => files::checkpointed(input, chunk.parse()?),
        ["read", input] => files::read(input),
        ["write", input, output] => files::write(input, output),
        #[cfg(feature = "postgres")]
        ["unnest", url, input, chunk] => postgres::unnest(url, input, chunk.parse()?),
        #[cfg(feature = "postgres")]
        ["query", url] => postgres::query(url),
        _ => bail!("no such loop: {arguments:?}"),
    }
}

fn books(path: &str) -> Result<impl Iterator<Item = csv::Result<Book>> + use<>> {
    Ok(csv::Reader::from_path(path)?.into_deserialize())
}

/// An item that binds itself to a statement's parameters, from this one on.
pub trait Bind {
    const COLUMNS: usize;

    fn bind(&self, statement: &mut rusqlite::Statement<'_>, first: usize) -> rusqlite::Result<()>;
}

macro_rules! binds {
    ($name:ident: $($field:ident)*) => {
        impl Bind for $name {
            const COLUMNS: usize = [$(stringify!($field)),*].len();

            fn bind(&self, statement: &mut rusqlite::Statement<'_>, first: usize) -> rusqlite::Result<()> {
                let mut places = first..;
                $(statement.raw_bind_parameter(places.next().unwrap_or_default(), &self.$field)?;)*
                Ok(())
            }
        }
    };
}

macro_rules! wide {
    ($($extra:ident)*) => {
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct Wide { id: i64, isbn: String, title: String, authors: String, year: i32, ratings: i64, $($extra: u16),* }
        binds!(Wide: id isbn title authors year ratings $($extra)*);
    };
}

binds!(Book: id isbn title authors year ratings);
wide! {
    c0 c1 c2 c3 c4 c5 c6 c7 c8 c9 c10 c11 c12 c13 c14 c15 c16 c17 c18 c19 c20 c21 c22 c23 c24 c25 c26 c27
    c28 c29 c30 c31 c32 c33 c34 c35 c36 c37 c38 c39 c40 c41 c42 c43 c44 c45 c46 c47 c48 c49 c50 c51 c52 c53
}
