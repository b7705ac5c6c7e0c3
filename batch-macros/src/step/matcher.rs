//! The errors of `skip`, `retry` and their opposites: types, or patterns with an optional guard.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Error, Expr, Pat, Path, PathArguments, Result, Token, Type, bracketed};

use crate::arguments::ends;
use crate::companion::{Runtime, bare, local};

const FORMS: &str =
    "expected an error type such as `ParseError`, or a variant such as `MyError::Busy(..)`";

/// One matcher or a list of them, as an expression of type `Errors`.
pub fn parse(input: ParseStream, runtime: &Runtime) -> Result<TokenStream> {
    if !input.peek(syn::token::Bracket) {
        return one(input, runtime);
    }
    let list;
    let brackets = bracketed!(list in input);
    if list.is_empty() {
        return Err(Error::new(
            brackets.span.join(),
            "the list is empty; name an error type in it, or remove the argument",
        ));
    }
    let mut errors = one(&list, runtime)?;
    while list.parse::<Option<Token![,]>>()?.is_some() && !list.is_empty() {
        let more = one(&list, runtime)?;
        errors = quote!(#errors.or(#more));
    }
    if list.is_empty() {
        Ok(errors)
    } else {
        Err(list.error("expected `,` between the errors"))
    }
}

fn one(input: ParseStream, runtime: &Runtime) -> Result<TokenStream> {
    let ahead = input.fork();
    let is_type =
        |ty: &Type| match bare(ty) {
            Type::Path(ty) => {
                enum_of(&ty.path).is_none()
                    && ty.path.segments.iter().all(|segment| {
                        !matches!(segment.arguments, PathArguments::Parenthesized(_))
                    })
            }
            _ => false,
        };
    if ahead.parse::<Type>().is_ok_and(|ty| is_type(&ty))
        && (ends(&ahead) || ahead.peek(syn::Ident))
    {
        let ty: Type = input.parse()?;
        return Ok(quote!(<#ty as #runtime::__private::Matchable>::errors()));
    }
    let mut pattern = Pat::parse_multi(input).map_err(|error| Error::new(error.span(), FORMS))?;
    let ty = type_of(&pattern).ok_or_else(|| Error::new_spanned(&pattern, FORMS))?;
    if let Pat::Path(variant) = &pattern {
        // This form matches a variant whatever its fields.
        pattern = syn::parse_quote_spanned!(variant.span()=> #variant { .. });
    }
    let guard = match input.parse::<Option<Token![if]>>()? {
        Some(_) => input.parse::<Expr>()?.into_token_stream(),
        None => quote!(true),
    };
    let error = local("error");
    let test =
        quote_spanned!(error.span()=> |#error: &#ty| ::core::matches!(#error, #pattern if #guard));
    Ok(quote!(<#ty as #runtime::__private::Matchable>::matching(#test)))
}

fn type_of(pattern: &Pat) -> Option<Path> {
    let path = match pattern {
        Pat::Path(pattern) => &pattern.path,
        Pat::Struct(pattern) => &pattern.path,
        Pat::TupleStruct(pattern) => &pattern.path,
        Pat::Or(alternatives) => return type_of(alternatives.cases.first()?),
        Pat::Paren(inner) => return type_of(&inner.pat),
        Pat::Ident(binding) => return type_of(&binding.subpat.as_ref()?.1),
        _ => return None,
    };
    enum_of(path).or_else(|| Some(path.clone()))
}

/// The enum of a variant's path. Modules are lower case, so a capital before the last `::` means a
/// type.
fn enum_of(path: &Path) -> Option<Path> {
    let parent = path.segments.iter().take(path.segments.len() - 1);
    parent
        .clone()
        .next_back()
        .filter(|last| last.ident.to_string().starts_with(char::is_uppercase))?;
    Some(Path {
        leading_colon: path.leading_colon,
        segments: parent.cloned().collect(),
    })
}
