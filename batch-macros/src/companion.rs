//! What both attributes do: keep the function, and put an empty type of the same name beside it.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Error, FnArg, GenericParam, Ident, ItemFn, Result, Safety, Type};

/// The methods of the companion type, and an item that registers it.
pub struct Generated {
    pub methods: TokenStream,
    pub registration: TokenStream,
}

pub fn expand(attribute: &str, item: TokenStream, generate: impl FnOnce(&ItemFn) -> Result<Generated>) -> TokenStream {
    let Ok(function) = syn::parse2::<ItemFn>(item.clone()) else {
        // Half-typed code gets the compiler's own syntax error, and needs no second one.
        let is_function = item.clone().into_iter().any(|token| token.to_string() == "fn");
        let error = (!is_function)
            .then(|| Error::new(Span::call_site(), format!("#[{attribute}] goes on a function")).into_compile_error());
        return quote!(#error #item);
    };
    let plain = without_our_attributes(function.clone());
    if let Some(receiver) = function.sig.receiver() {
        let message =
            format!("a method cannot be a {attribute}; make it a free function, and take what it needs as a parameter");
        let error = Error::new_spanned(receiver, message).into_compile_error();
        return quote!(#error #plain);
    }
    let Generated { methods, registration } = check_shape(attribute, &function)
        .and_then(|()| generate(&function))
        .unwrap_or_else(|error| stand_in(attribute, &function, error));
    let (visibility, name) = (&function.vis, &function.sig.ident);
    let conditions: Vec<&Attribute> =
        function.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
    let doc = format!("The {attribute} that is made from the function of this name.");
    quote! {
        #plain

        #(#conditions)*
        #[doc = #doc]
        #[allow(non_camel_case_types, dead_code)]
        #[derive(::core::fmt::Debug, ::core::clone::Clone, ::core::marker::Copy)]
        #visibility enum #name {}

        #(#conditions)*
        #[allow(dead_code, deprecated, clippy::all, clippy::pedantic)]
        impl #name {
            #methods
        }

        #(#conditions)*
        const _: () = { #registration };
    }
}

/// Puts the error where a return type stands. The compiler then says nothing more about the calls.
fn stand_in(attribute: &str, function: &ItemFn, error: Error) -> Generated {
    let (visibility, span, message) = (&function.vis, error.span(), error.to_string());
    let last = error.into_compile_error().into_iter().last().map_or(span, |token| token.span());
    let arguments = quote_spanned!(last=> (#message));
    let error = quote_spanned!(span=> ::core::compile_error! #arguments);
    let methods: &[&str] = if attribute == "step" { &["step"] } else { &["definition", "request"] };
    let methods = methods.iter().map(|method| Ident::new(method, Span::call_site()));
    let methods =
        quote!(#(#[allow(missing_docs, non_upper_case_globals)] #visibility const #methods: #error = loop {};)*);
    Generated { methods, registration: TokenStream::new() }
}

fn check_shape(attribute: &str, function: &ItemFn) -> Result<()> {
    let generic = function
        .sig
        .generics
        .params
        .iter()
        .find(|param| !matches!(param, GenericParam::Lifetime(_)))
        .map(ToTokens::to_token_stream);
    let anonymous = parameters(function).find(|parameter| match &*parameter.ty {
        Type::Reference(reference) => matches!(*reference.elem, Type::ImplTrait(_)),
        other => matches!(other, Type::ImplTrait(_)),
    });
    if let Some(generic) = generic.or(anonymous.map(|parameter| parameter.ty.to_token_stream())) {
        let message = format!(
            "a generic function cannot be a {attribute}; write a {attribute} with concrete types that calls it"
        );
        return Err(Error::new_spanned(generic, message));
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
            parameter
                .attrs
                .retain(|attribute| !["state", "param", "doc"].iter().any(|ours| attribute.path().is_ident(ours)));
        }
    }
    // The framework decides these signatures, so the user cannot follow the lints' advice.
    function.attrs.push(syn::parse_quote!(#[allow(clippy::needless_pass_by_value)]));
    function
}

pub fn parameters(function: &ItemFn) -> impl Iterator<Item = &syn::PatType> {
    function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(parameter) => Some(parameter),
        FnArg::Receiver(_) => None,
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
