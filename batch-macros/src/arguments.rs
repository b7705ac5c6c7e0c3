//! The `name = value` lists that all attributes take.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Ident, LitStr, Result, Token};

/// An argument's name, and how it is written, for error messages.
pub type Known = (&'static str, &'static str);

/// Where each argument stands.
#[derive(Default)]
pub struct Seen(HashMap<&'static str, Span>);

impl Seen {
    pub fn span(&self, name: &str) -> Option<Span> {
        self.0.get(name).copied()
    }

    /// The first of these arguments that is present.
    pub fn any_of(&self, names: &[&'static str]) -> Option<(&'static str, Span)> {
        names
            .iter()
            .find_map(|name| Some((*name, self.span(name)?)))
    }
}

/// Calls `value` for each argument, past its `=`. One whose example has no `=` is a flag.
pub fn parse(
    tokens: TokenStream,
    known: &[Known],
    mut value: impl FnMut(&'static str, ParseStream) -> Result<()>,
) -> Result<Seen> {
    let list = |input: ParseStream| {
        let mut seen = Seen::default();
        while !input.is_empty() {
            let word = Ident::parse_any(input).map_err(|error| {
                Error::new(
                    error.span(),
                    format!("expected an argument, such as `{}`", known[0].1),
                )
            })?;
            let &(name, example) = known
                .iter()
                .find(|(name, _)| word == name)
                .ok_or_else(|| unknown(&word, known))?;
            if seen.0.insert(name, word.span()).is_some() {
                let fix = if name.ends_with("skip") || name.ends_with("retry") {
                    format!("list the errors in one: `{name} = [A, B]`")
                } else {
                    "keep one".to_owned()
                };
                return Err(Error::new(
                    word.span(),
                    format!("`{name}` is given twice; {fix}"),
                ));
            }
            let has_value = input.parse::<Option<Token![=]>>()?.is_some() && !ends(input);
            if has_value != example.contains('=') {
                return Err(Error::new(
                    word.span(),
                    format!(
                        "`{name}` {}; write `{example}`",
                        if has_value {
                            "takes no value"
                        } else {
                            "needs a value"
                        }
                    ),
                ));
            }
            value(name, input)?;
            if !ends(input) {
                return Err(input.error(format!(
                    "expected `,` after the value of `{name}`, which is written as in `{example}`"
                )));
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(seen)
    };
    list.parse2(tokens)
}

/// Whether the current value is over.
pub fn ends(input: ParseStream) -> bool {
    input.is_empty() || input.peek(Token![,])
}

/// The value of `name`.
pub fn name(input: ParseStream) -> Result<LitStr> {
    let name: LitStr = input
        .parse()
        .map_err(|error| Error::new(error.span(), "write the name in quotes"))?;
    if name.value().trim().is_empty() {
        return Err(Error::new(
            name.span(),
            "the name is empty; write one, or remove `name` to use the function's",
        ));
    }
    Ok(name)
}

fn unknown(word: &Ident, known: &[Known]) -> Error {
    let text = word.to_string();
    let likeness = |name: &str| strsim::jaro_winkler(&text, name);
    let nearest = known
        .iter()
        .max_by(|a, b| likeness(a.0).total_cmp(&likeness(b.0)))
        .filter(|(name, _)| likeness(name) > 0.8);
    let fix = match nearest {
        Some((name, _)) => format!("did you mean `{name}`?"),
        None => format!(
            "the arguments are {}",
            known
                .iter()
                .map(|(name, _)| *name)
                .collect::<Vec<_>>()
                .join(", ")
        ),
    };
    Error::new(word.span(), format!("unknown argument `{word}`; {fix}"))
}
