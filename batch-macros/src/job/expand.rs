//! Generates `name::definition()` and `name::request(..)`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, ItemFn, ReturnType};

use super::parse::{Count, Job, Param, name_of};
use crate::companion::{Generated, Runtime, is_named, local};

pub fn expand(job: &Job, function: &ItemFn, runtime: &Runtime) -> Generated {
    let Job {
        name,
        about,
        options,
        step_names,
        params,
    } = job;
    let visibility = &function.vis;
    let ident = &function.sig.ident;
    let running = local("job");
    let declared = params.iter().map(|param| declare(param, runtime));
    let values = params.iter().map(|param| fetch(param, &running));
    let returned = match &function.sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => quote!(#ty),
    };
    let typed: Vec<&Param> = params.iter().filter(|param| !param.secret).collect();
    let request = local("request");
    let inputs = typed.iter().map(|param| input(param));
    let additions = typed.iter().map(|param| add(param, &request));
    // With `for<..>`, a type that cannot be displayed is an error only where `request` is called.
    let displayed = typed
        .iter()
        .filter(|param| !is_path(param))
        .map(|Param { value, .. }| quote!(for<'any> #value: ::core::fmt::Display));
    let methods = quote! {
        /// The job, for a `JobRegistry`.
        #visibility fn definition() -> #runtime::JobDefinition {
            #runtime::JobDefinition::new(#name, |#running| <#returned as #runtime::__private::JobOutcome>::into_outcome(#ident(#running, #(#values),*)))
                .about(#about)
                .steps(&[#(#step_names),*])
                #(.param(#declared))*
                #options
        }

        /// The job with these parameters, for a `JobLauncher`.
        #visibility fn request(#(#inputs),*) -> #runtime::JobRequest where #(#displayed),* {
            let #request = #runtime::JobRequest::of(Self::definition());
            #(let #request = #additions;)*
            #request
        }
    };
    Generated {
        methods,
        registration: quote!(#runtime::__private::inventory::submit! { #runtime::__private::JobEntry(#ident::definition) }),
    }
}

fn declare(
    Param {
        ident,
        help,
        count,
        value,
        options,
        ..
    }: &Param,
    runtime: &Runtime,
) -> TokenStream {
    let name = name_of(ident);
    let count = match count {
        Count::One => None,
        Count::Optional => Some(quote!(.optional())),
        Count::List => Some(quote!(.list())),
    };
    quote!({
        use #runtime::__private::{Comparable as _, Opaque as _};
        (&#runtime::__private::Normalize::<#value>(::core::marker::PhantomData)).apply(#runtime::Param::new::<#value>(#name)).help(#help) #count #options
    })
}

fn fetch(
    Param {
        ident,
        count,
        value,
        ..
    }: &Param,
    job: &Ident,
) -> TokenStream {
    let name = name_of(ident);
    let method = match count {
        Count::One => quote!(parameter),
        Count::Optional => quote!(optional_parameter),
        Count::List => quote!(list_parameter),
    };
    quote!(#job.#method::<#value>(#name)?)
}

fn is_path(param: &Param) -> bool {
    is_named(&param.value, "PathBuf")
}

fn input(
    param @ Param {
        ident,
        count,
        value,
        ..
    }: &Param,
) -> TokenStream {
    match count {
        Count::One if is_path(param) => {
            quote!(#ident: impl ::core::convert::AsRef<::std::path::Path>)
        }
        Count::One if is_named(value, "String") => {
            quote!(#ident: impl ::core::convert::AsRef<::core::primitive::str>)
        }
        Count::One => quote!(#ident: #value),
        Count::Optional => quote!(#ident: ::core::option::Option<#value>),
        Count::List => quote!(#ident: impl ::core::iter::IntoIterator<Item = #value>),
    }
}

fn add(
    param @ Param {
        ident,
        count,
        value,
        ..
    }: &Param,
    request: &Ident,
) -> TokenStream {
    let name = name_of(ident);
    let one = local("value");
    let method = if is_path(param) {
        quote!(path)
    } else {
        quote_spanned!(value.span()=> param)
    };
    match count {
        Count::One if is_named(value, "String") => {
            quote!(#request.param(#name, ::core::convert::AsRef::<::core::primitive::str>::as_ref(&#ident)))
        }
        Count::One => quote!(#request.#method(#name, #ident)),
        Count::Optional | Count::List => {
            quote!(::core::iter::Iterator::fold(::core::iter::IntoIterator::into_iter(#ident), #request, |#request, #one| #request.#method(#name, #one)))
        }
    }
}
