//! The arguments of `#[step(..)]`.

use std::{collections::HashMap, time::Duration};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, Lit, LitStr, Result, Token, parenthesized};

use super::matcher;
use crate::arguments::{self, Known, Seen, ends};
use crate::companion::Runtime;

const KNOWN: &[Known] = &[
    ("chunk", "chunk = 100"),
    ("skip", "skip = ParseError"),
    ("no_skip", "no_skip = MyError::Fatal(..)"),
    ("skip_policy", "skip_policy = MyPolicy"),
    ("skip_limit", "skip_limit = 50"),
    ("retry", "retry = Transient"),
    ("no_retry", "no_retry = MyError::Fatal(..)"),
    ("retry_policy", "retry_policy = MyPolicy"),
    ("retry_limit", "retry_limit = 3"),
    ("backoff", "backoff = fixed(\"1s\")"),
    ("rate_limit", "rate_limit = 100"),
    ("threads", "threads = 4"),
    ("concurrency", "concurrency = 32"),
    ("timeout", "timeout = \"10s\""),
    ("name", "name = \"import\""),
    ("start_limit", "start_limit = 3"),
    ("rerun", "rerun"),
    ("repeat", "repeat"),
    ("sensitive", "sensitive"),
];

pub struct Attribute {
    pub seen: Seen,
    /// Each argument's value, as the builder takes it.
    pub values: HashMap<&'static str, TokenStream>,
}

impl Attribute {
    pub fn parse(tokens: TokenStream, runtime: &Runtime) -> Result<Self> {
        let mut values = HashMap::new();
        let seen = arguments::parse(tokens, KNOWN, |name, input| {
            let value = match name {
                "chunk" if keyword(input, "auto")? => quote!(#runtime::ChunkSize::Auto),
                "chunk" => count(name, input, 10_000_000)
                    .map(|records| quote!(#runtime::ChunkSize::Records(#records)))?,
                "threads" => count(name, input, 1024)?,
                "retry_limit" | "concurrency" | "start_limit" => {
                    count(name, input, u32::MAX.into())?
                }
                "skip" | "no_skip" | "retry" | "no_retry" => matcher::parse(input, runtime)?,
                "skip_limit" => skip_limit(input, runtime)?,
                "backoff" => backoff(input, runtime)?,
                "rate_limit" => rate(input)?,
                "timeout" => tokens_of(duration(input)?),
                "name" => arguments::name(input)?.into_token_stream(),
                "skip_policy" | "retry_policy" => input.parse::<Expr>()?.into_token_stream(),
                _ => TokenStream::new(),
            };
            values.insert(name, value);
            Ok(())
        })?;
        Ok(Self { seen, values })
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn skips(&self) -> bool {
        self.has("skip") || self.has("skip_policy")
    }

    pub fn retries(&self) -> bool {
        self.has("retry") || self.has("retry_policy")
    }
}

/// Takes the value if it is this one word. A near miss is an error, unless it is spelt like a
/// constant.
fn keyword(input: ParseStream, word: &str) -> Result<bool> {
    let ahead = input.fork();
    let Some(found) = ahead.parse::<Ident>().ok().filter(|_| ends(&ahead)) else {
        return Ok(false);
    };
    let text = found.to_string();
    match strsim::damerau_levenshtein(&text, word) {
        0 => input.parse::<Ident>().map(|_| true),
        1 | 2 if text != text.to_uppercase() => Err(Error::new(
            found.span(),
            format!("unknown value `{found}`; did you mean `{word}`?"),
        )),
        _ => Ok(false),
    }
}

/// The value, if it is one literal.
fn literal(input: ParseStream) -> Option<Lit> {
    let ahead = input.fork();
    ahead.parse().ok().filter(|_| ends(&ahead))
}

/// A whole number from 1, or an expression that gives one.
fn count(name: &str, input: ParseStream, most: u64) -> Result<TokenStream> {
    let or_auto = if name == "chunk" { ", or `auto`" } else { "" };
    let complaint = match literal(input) {
        Some(Lit::Int(number)) => match number.base10_parse::<i128>()? {
            ..1 if name == "retry_limit" => {
                Some("must be at least 1: it counts attempts in all, the first included".to_owned())
            }
            ..1 => Some(format!("must be at least 1{or_auto}")),
            number => (number > most.into()).then(|| format!("can be at most {most}")),
        },
        Some(_) => Some(format!("takes a whole number{or_auto}, without quotes")),
        None => None,
    };
    let value: Expr = input.parse()?;
    complaint.map_or_else(
        || Ok(value.to_token_stream()),
        |complaint| Err(Error::new_spanned(&value, format!("`{name}` {complaint}"))),
    )
}

fn skip_limit(input: ParseStream, runtime: &Runtime) -> Result<TokenStream> {
    const FORMS: &str =
        "`skip_limit` takes a count such as `50`, a percentage from `0%` to `100%`, or `unlimited`";
    if keyword(input, "unlimited")? {
        return Ok(quote!(#runtime::SkipLimit::Unlimited));
    }
    if input.peek(Lit) && input.peek2(Token![%]) {
        let number = input.parse::<Lit>()?;
        let _ = input.parse::<Token![%]>()?;
        let percent = number_of(&number)
            .filter(|percent| (0.0..=100.0).contains(percent))
            .ok_or_else(|| Error::new(number.span(), FORMS))?;
        return Ok(quote!(#runtime::SkipLimit::Percent(#percent)));
    }
    let is_wrong = literal(input).is_some_and(
        |literal| !matches!(literal, Lit::Int(number) if number.base10_parse::<u64>().is_ok()),
    );
    match input.parse::<Expr>()? {
        wrong if is_wrong => Err(Error::new_spanned(wrong, FORMS)),
        count => Ok(quote!(#runtime::SkipLimit::Count(#count))),
    }
}

fn number_of(literal: &Lit) -> Option<f64> {
    match literal {
        Lit::Int(number) => number.base10_parse().ok(),
        Lit::Float(number) => number.base10_parse().ok(),
        _ => None,
    }
}

fn rate(input: ParseStream) -> Result<TokenStream> {
    let literal = literal(input);
    let value = input.parse::<Expr>()?;
    let per_second = match &literal {
        None => return Ok(value.into_token_stream()),
        Some(Lit::Str(text)) => text.value().split_once('/').and_then(|(calls, unit)| {
            Some(
                calls.trim().parse::<f64>().ok()?
                    / humantime::parse_duration(&format!("1{}", unit.trim()))
                        .ok()?
                        .as_secs_f64(),
            )
        }),
        Some(number) => number_of(number),
    };
    match per_second.filter(|rate| rate.is_finite() && *rate > 0.0) {
        Some(rate) => Ok(quote!(#rate)),
        None => Err(Error::new_spanned(
            value,
            "`rate_limit` takes calls per second above 0, such as `100`, or text such as \
             `\"600/min\"`",
        )),
    }
}

fn duration(input: ParseStream) -> Result<Duration> {
    const FORM: &str =
        "write a duration in quotes, with its unit, such as \"250ms\", \"2s\" or \"1m 30s\"";
    let text: LitStr = input
        .parse()
        .map_err(|error| Error::new(error.span(), FORM))?;
    humantime::parse_duration(&text.value()).map_err(|_| {
        Error::new(
            text.span(),
            format!("{:?} is not a duration; {FORM}", text.value()),
        )
    })
}

fn tokens_of(duration: Duration) -> TokenStream {
    let seconds = duration.as_secs();
    let nanos = duration.subsec_nanos();
    quote!(::core::time::Duration::new(#seconds, #nanos))
}

fn backoff(input: ParseStream, runtime: &Runtime) -> Result<TokenStream> {
    const FORMS: &str =
        "`backoff` is `none`, `fixed(\"1s\")` or `exponential(\"100ms\", max = \"30s\")`";
    if keyword(input, "none")? {
        return Ok(quote!(#runtime::Backoff::none()));
    }
    let kind: Ident = input
        .parse()
        .map_err(|error| Error::new(error.span(), FORMS))?;
    if !(kind == "fixed" || kind == "exponential") || !input.peek(syn::token::Paren) {
        return Err(Error::new(kind.span(), FORMS));
    }
    let inside;
    parenthesized!(inside in input);
    let first = duration(&inside)?;
    inside.parse::<Option<Token![,]>>()?;
    if kind == "fixed" {
        let wait = tokens_of(first);
        return if inside.is_empty() {
            Ok(quote!(#runtime::Backoff::fixed(#wait)))
        } else {
            Err(inside.error("`fixed` takes one duration"))
        };
    }
    let mut max = first.max(Duration::from_secs(30));
    arguments::parse(inside.parse()?, &[("max", "max = \"30s\"")], |_, input| {
        let span = input.span();
        max = duration(input)?;
        if max < first {
            Err(Error::new(
                span,
                "`max` is shorter than the first wait; raise it, or swap the two",
            ))
        } else {
            Ok(())
        }
    })?;
    let first = tokens_of(first);
    let max = tokens_of(max);
    Ok(quote!(#runtime::Backoff::exponential(#first, #max)))
}
