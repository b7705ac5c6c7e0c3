//! Generates `name::step(..)`, which is only a chain of calls on the runtime's builder.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Ident, ItemFn, Lifetime, ReturnType, Type, parse_quote};

use super::signature::Role;
use super::{Attribute, Signature};
use crate::companion::{Generated, Runtime, bare, is_named, local};

struct Step<'a> {
    attribute: &'a Attribute,
    signature: &'a Signature,
    function: &'a ItemFn,
    runtime: &'a Runtime,
    name: TokenStream,
    returned: Type,
    /// The lifetime of everything that the step borrows.
    lifetime: Lifetime,
}

pub fn expand(attribute: &Attribute, signature: &Signature, function: &ItemFn, runtime: &Runtime) -> Generated {
    let name = attribute
        .values
        .get("name")
        .cloned()
        .unwrap_or_else(|| function.sig.ident.unraw().to_string().into_token_stream());
    let returned = match &function.sig.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) => with_lifetime(ty, &parse_quote!('static)),
    };
    let step = Step {
        attribute,
        signature,
        function,
        runtime,
        name,
        returned,
        lifetime: Lifetime::new("'step", Span::mixed_site()),
    };
    let (ty, built) = signature.item().map_or_else(|| step.tasklet(), |item| step.chunk_step(item));
    let (visibility, Step { lifetime, name, .. }, options) = (&function.vis, &step, step.options());
    let parameters = signature.given().map(|(name, ty)| {
        let ty = with_lifetime(ty, lifetime);
        quote!(#name: #ty)
    });
    let methods = quote! {
        /// Builds the step, for `job.run(..)`.
        #visibility fn step<#lifetime>(#(#parameters),*) -> #ty {
            #built #options
        }
    };
    Generated {
        methods,
        registration: quote!(#runtime::__private::inventory::submit! { #runtime::__private::StepName(#name) }),
    }
}

impl Step<'_> {
    fn tasklet(&self) -> (TokenStream, TokenStream) {
        let Self { runtime, name, lifetime, attribute, .. } = self;
        let (db, context, state) = (local("db"), local("context"), local("state"));
        let call = self.call(attribute.has("repeat") || attribute.retries(), &TokenStream::new(), true);
        if attribute.has("repeat") {
            let state_type = self.signature.states().next().map_or(quote!(()), ToTokens::to_token_stream);
            let (ok, new) = (self.ok_type(), self.constructor("repeat", &state_type));
            let round = quote_spanned!(self.returned.span()=> <#ok as #runtime::__private::Round>::into_repeat);
            return (
                quote!(#runtime::Tasklet<#lifetime, #state_type>),
                quote!(#new(#name, move |#db, #context, #state| #call.map(#round))),
            );
        }
        let ok = self.ok_type();
        let new = self.constructor(if attribute.retries() { "retryable" } else { "new" }, &ok);
        (quote!(#runtime::Tasklet<#lifetime, #ok>), quote!(#new(#name, move |#db, #context| #call)))
    }

    fn constructor(&self, method: &str, output: &TokenStream) -> TokenStream {
        let span = self.signature.states().next().map_or(self.returned.span(), Spanned::span);
        let (runtime, method) = (self.runtime.at(span), Ident::new(method, span));
        quote_spanned!(span=> #runtime::Tasklet::#method::<#output>)
    }

    fn chunk_step(&self, item_parameter: &Type) -> (TokenStream, TokenStream) {
        let Self { runtime, name, lifetime, attribute, .. } = self;
        let (item, db, context, state) = (local("item"), local("db"), local("context"), local("state"));
        let stateful = self.signature.stateful().is_some();
        let (input, borrowed) = item_type(item_parameter);
        let needed_twice = attribute.retries() || (attribute.skips() && stateful);
        let argument = if needed_twice && !borrowed {
            self.reuse(&input, &item.to_token_stream())
        } else {
            item.to_token_stream()
        };
        let concurrent = self.function.sig.asyncness.is_some() && !stateful;
        let call = self.call(true, &argument, !concurrent);

        let ok = self.ok_type();
        let filtering = quote!(<#ok as #runtime::__private::Filtering<{ use #runtime::__private::Fallback as _; <#runtime::__private::Probe<#ok>>::IS_OPTION }>>);
        let body = quote!(#call.map(#filtering::into_option));
        let (form, taken) =
            if borrowed || needed_twice { ("by_ref", quote!(&#input)) } else { ("by_value", quote!(#input)) };
        let form = |prefix: &str| Ident::new(&format!("{prefix}{form}"), Span::call_site());
        let state_type = self.signature.states().next().map_or(quote!(()), ToTokens::to_token_stream);
        let (form, closure) = match (stateful, concurrent) {
            (true, _) => {
                (form("stateful_"), quote!(move |#item: #taken, #context, #db, #state: &mut #state_type| #body))
            }
            (_, true) => (form("async_"), quote!(async move |#item: #taken, #context: &#runtime::StepContext| #body)),
            _ => (form(""), quote!(move |#item: #taken, #context| #body)),
        };
        let processor =
            quote!(impl #runtime::Processor<In = #input, Out = #filtering::Item, State = #state_type> + #lifetime);
        let workers = match attribute.values.get("concurrency") {
            Some(count) => Some(quote!(.concurrency(#count))),
            None => attribute.values.get("threads").map(|count| quote!(.threads(#count))),
        };
        (
            quote!(#runtime::ChunkStep<#lifetime, #processor>),
            quote!(#runtime::ChunkStep::new(#name, #runtime::#form(#closure)) #workers),
        )
    }

    /// The call of the user's function, as a `Result<_, Error>`. With `blocking`, an async one is waited for.
    fn call(&self, repeated: bool, item: &TokenStream, blocking: bool) -> TokenStream {
        let (runtime, function) = (self.runtime, &self.function.sig.ident);
        let arguments = self.signature.0.iter().map(|parameter| match &parameter.role {
            Role::Item => item.clone(),
            Role::Db => local("db").into_token_stream(),
            Role::Context => local("context").into_token_stream(),
            Role::State(_) => local("state").into_token_stream(),
            Role::Given(name) if repeated && !matches!(parameter.ty, Type::Reference(_)) => {
                self.reuse(&with_lifetime(&parameter.ty, &self.lifetime), &quote!(&#name))
            }
            Role::Given(name) => name.to_token_stream(),
        });
        let mut call = quote!(#function(#(#arguments),*));
        if self.function.sig.asyncness.is_some() {
            if let Some(limit) = self.attribute.values.get("timeout") {
                call = quote!(#runtime::timeout(#limit, #call));
            }
            call = if blocking { quote!(#runtime::block_on(#call)) } else { quote!(#call.await) };
            call.extend(self.attribute.has("timeout").then(|| quote!(?)));
        }
        let (fallible, span) = (self.fallible(), self.returned.span());
        let (at, error) = (runtime.at(span), local("error"));
        let converted = quote_spanned!(span=> #at::__private::Fails::into_error);
        let error_at = Ident::new(&error.to_string(), error.span().located_at(span));
        quote!(#fallible::into_result(#call).map_err(|#error| #converted(#error_at)))
    }

    fn reuse(&self, ty: &Type, reference: &TokenStream) -> TokenStream {
        let runtime = self.runtime;
        quote!(<#ty as #runtime::__private::Reusable>::reuse(#reference))
    }

    fn fallible(&self) -> TokenStream {
        let Self { runtime, returned, .. } = self;
        quote!(<#returned as #runtime::__private::Fallible<{ use #runtime::__private::Fallback as _; <#runtime::__private::Probe<#returned>>::IS_RESULT }>>)
    }

    /// What the function returns when it does not fail.
    fn ok_type(&self) -> TokenStream {
        let fallible = self.fallible();
        relocated(quote!(#fallible::Ok), self.returned.span())
    }

    fn options(&self) -> TokenStream {
        let values = &self.attribute.values;
        let errors = |list: &str, opposite: &str, policy: &str| match (values.get(list), values.get(opposite)) {
            (Some(list), Some(opposite)) => Some(quote!(#list.except(#opposite))),
            (list, _) => list.or(values.get(policy)).cloned(),
        };
        let policies = [
            ("skip", errors("skip", "no_skip", "skip_policy")),
            ("retry", errors("retry", "no_retry", "retry_policy")),
        ];
        let plain =
            ["chunk", "skip_limit", "retry_limit", "backoff", "rate_limit", "start_limit", "rerun", "sensitive"];
        let calls = policies.into_iter().chain(plain.map(|method| (method, values.get(method).cloned())));
        calls
            .filter_map(|(method, value)| value.map(|value| (Ident::new(method, Span::call_site()), value)))
            .map(|(method, value)| quote!(.#method(#value)))
            .collect()
    }
}

/// Makes errors about these tokens point at `span`, without changing what their names mean.
fn relocated(tokens: TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: proc_macro2::TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.into_iter().map(relocate).collect()
}

/// The type that the reader must give, and whether the function borrows it.
fn item_type(parameter: &Type) -> (Type, bool) {
    let Type::Reference(reference) = parameter else {
        return (with_lifetime(parameter, &parse_quote!('static)), false);
    };
    match bare(&reference.elem) {
        _ if reference.lifetime.as_ref().is_some_and(|lifetime| lifetime.ident == "static") => {
            (parameter.clone(), false)
        }
        Type::Slice(syn::TypeSlice { elem, .. }) => (parse_quote!(::std::vec::Vec<#elem>), true),
        text if is_named(text, "str") => (parse_quote!(::std::string::String), true),
        other => (with_lifetime(other, &parse_quote!('static)), true),
    }
}

/// The type with this lifetime in place of each elided or named one.
fn with_lifetime(ty: &Type, lifetime: &Lifetime) -> Type {
    struct Replace<'a>(&'a Lifetime);

    impl VisitMut for Replace<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::Reference(reference) => drop(reference.lifetime.get_or_insert_with(|| self.0.clone())),
                // The lifetimes in a function's own signature are its own.
                Type::FnPtr(_) | Type::TraitObject(_) => return,
                _ => {}
            }
            visit_mut::visit_type_mut(self, ty);
        }

        fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
            if lifetime.ident != "static" {
                *lifetime = self.0.clone();
            }
        }
    }

    let mut ty = ty.clone();
    Replace(lifetime).visit_type_mut(&mut ty);
    ty
}
