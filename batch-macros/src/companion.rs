//! What both attributes do: keep the function, and put an empty type of the same name beside it.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Error, FnArg, GenericParam, Ident, ItemFn, Result, Safety, Type};

/// The methods of the companion type, and an item that registers it.
pub struct Generated {
    pub methods: TokenStream,
    pub registration: TokenStream,
}

pub fn expand(
    attribute: &str,
    item: TokenStream,
    generate: impl FnOnce(&ItemFn) -> Result<Generated>,
) -> TokenStream {
    let Ok(function) = syn::parse2::<ItemFn>(item.clone()) else {
        // Half-typed code gets the compiler's own syntax error, and needs no second one.
        let is_function = item
            .clone()
            .into_iter()
            .any(|token| token.to_string() == "fn");
        let error = (!is_function).then(|| {
            Error::new(
                Span::call_site(),
                format!("#[{attribute}] goes on a function"),
            )
            .into_compile_error()
        });
        return quote!(#error #item);
    };
    let plain = without_our_attributes(function.clone());
    // The companion cannot stand inside an `impl`.
    if let Some(word) = function
        .sig
        .receiver()
        .map(|receiver| receiver.self_token.span)
        .or(find_word(&function.sig, "Self"))
    {
        let message = format!(
            "a method cannot be a {attribute}; make it a free function, and take what it needs as \
             a parameter"
        );
        let error = Error::new(word, message).into_compile_error();
        return quote!(#error #plain);
    }
    let companion = match check_shape(attribute, &function).and_then(|()| generate(&function)) {
        Ok(generated) => companion(attribute, &function, generated),
        Err(error) => stand_in(&function, &error),
    };
    quote!(#plain #companion)
}

/// It needs no `cfg` of its own: the compiler removes a function that is turned off before any
/// macro sees it.
fn companion(
    attribute: &str,
    function: &ItemFn,
    Generated {
        methods,
        registration,
    }: Generated,
) -> TokenStream {
    let visibility = &function.vis;
    let name = &function.sig.ident;
    let shared = function.attrs.iter().filter(|attribute| {
        attribute.path().is_ident("deprecated")
            || (attribute.path().is_ident("doc") && find_word(attribute, "hidden").is_some())
    });
    let doc = format!("The {attribute} that is made from the function of this name.");
    quote! {
        #[doc = #doc]
        #(#shared)*
        #[allow(non_camel_case_types, dead_code, deprecated)]
        #[derive(::core::fmt::Debug, ::core::clone::Clone, ::core::marker::Copy)]
        #visibility enum #name {}

        #[allow(dead_code, deprecated, non_snake_case, clippy::all, clippy::pedantic)]
        impl #name {
            #methods
        }

        #[allow(deprecated)]
        const _: () = { #registration };
    }
}

/// Makes the companion a type that contains the error. The compiler then says nothing more about
/// its uses.
fn stand_in(function: &ItemFn, error: &Error) -> TokenStream {
    let visibility = &function.vis;
    let name = &function.sig.ident;
    let error = error.to_compile_error();
    quote! {
        #[allow(non_camel_case_types, dead_code, missing_docs)]
        #visibility type #name = [(); #error];
    }
}

fn check_shape(attribute: &str, function: &ItemFn) -> Result<()> {
    let generic = function
        .sig
        .generics
        .params
        .iter()
        .find(|param| !matches!(param, GenericParam::Lifetime(_)))
        .map(ToTokens::to_token_stream);
    let anonymous =
        parameters(function).find(|parameter| find_word(&parameter.ty, "impl").is_some());
    if let Some(generic) = generic.or(anonymous.map(|parameter| parameter.ty.to_token_stream())) {
        let message = format!(
            "a generic function cannot be a {attribute}; write a {attribute} with concrete types \
             that calls it"
        );
        return Err(Error::new_spanned(generic, message));
    }
    if let Some(condition) = parameters(function)
        .flat_map(|parameter| &parameter.attrs)
        .find(|attribute| attribute.path().is_ident("cfg"))
    {
        return Err(Error::new_spanned(
            condition,
            format!(
                "a parameter of a {attribute} cannot have #[cfg]; put it on the whole function"
            ),
        ));
    }
    match &function.sig.safety {
        Safety::Unsafe(keyword) => Err(Error::new(
            keyword.span(),
            format!("an unsafe function cannot be a {attribute}; put an `unsafe` block inside it"),
        )),
        _ => Ok(()),
    }
}

fn without_our_attributes(mut function: ItemFn) -> ItemFn {
    for input in &mut function.sig.inputs {
        if let FnArg::Typed(parameter) = input {
            parameter.attrs.retain(|attribute| {
                !["state", "param", "doc"]
                    .iter()
                    .any(|ours| attribute.path().is_ident(ours))
            });
        }
    }
    // The framework decides these signatures, so the user cannot follow the lints' advice.
    function
        .attrs
        .push(syn::parse_quote!(#[allow(clippy::needless_pass_by_value)]));
    function
}

pub fn parameters(function: &ItemFn) -> impl Iterator<Item = &syn::PatType> {
    function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(parameter) => Some(parameter),
        FnArg::Receiver(_) => None,
    })
}

/// Where a word first stands among these tokens, at any depth.
pub fn find_word(tokens: &impl ToTokens, word: &str) -> Option<Span> {
    tokens
        .to_token_stream()
        .into_iter()
        .find_map(|token| match token {
            TokenTree::Group(group) => find_word(&group.stream(), word),
            TokenTree::Ident(ident) if ident == word => Some(ident.span()),
            _ => None,
        })
}

/// A type without the invisible brackets that `macro_rules!` puts around it.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(parenthesized) => bare(&parenthesized.elem),
        other => other,
    }
}

/// The last part of a type's path.
pub fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    match bare(ty) {
        Type::Path(path) => path.path.segments.last(),
        _ => None,
    }
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    last_segment(ty).is_some_and(|segment| segment.ident == name)
}

pub fn is_reference_to(ty: &Type, name: &str) -> bool {
    matches!(bare(ty), Type::Reference(reference) if reference.mutability.is_none() && is_named(&reference.elem, name))
}

/// The path of the runtime crate, under whatever name the user's manifest gives it.
#[derive(Clone)]
pub struct Runtime(String);

impl Runtime {
    pub fn find() -> Self {
        match crate_name("batch-runtime") {
            Ok(FoundCrate::Name(name)) => Self(name),
            Ok(FoundCrate::Itself) | Err(_) => Self("batch_runtime".to_owned()),
        }
    }

    /// The path, placed so that an error in what follows it points at the user's own tokens.
    pub fn at(&self, span: Span) -> TokenStream {
        let name = Ident::new(&self.0, span);
        quote_spanned!(span=> ::#name)
    }
}

impl ToTokens for Runtime {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.at(Span::call_site()));
    }
}

/// A local name that cannot meet any of the user's.
pub fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}
