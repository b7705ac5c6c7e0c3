//! Generates `name::step(..)`, which is only a chain of calls on the runtime's builder.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, ItemFn, Lifetime, ReturnType, Type, parse_quote};

use super::signature::{Parameter, Role};
use super::types::{item_type, with_lifetime};
use super::{Attribute, Signature};
use crate::companion::{Generated, Runtime, local};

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

pub fn expand(
    attribute: &Attribute,
    signature: &Signature,
    function: &ItemFn,
    runtime: &Runtime,
) -> Generated {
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
        lifetime: Lifetime::new("'step", Span::call_site()),
    };
    let (ty, built) = signature
        .item()
        .map_or_else(|| step.tasklet(), |item| step.chunk_step(item));
    let visibility = &function.vis;
    let Step { lifetime, name, .. } = &step;
    let options = step.options();
    let parameters = signature.given().map(|(name, ty)| {
        let ty = with_lifetime(ty, lifetime);
        quote!(#name: #ty)
    });
    let methods = quote_spanned! {step.chain_span()=>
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
        let Self {
            runtime,
            name,
            lifetime,
            attribute,
            ..
        } = self;
        let db = local("db");
        let context = local("context");
        let state = local("state");
        let call = self.call(
            attribute.has("repeat") || attribute.retries(),
            &TokenStream::new(),
            true,
        );
        if attribute.has("repeat") {
            let state_type = self
                .signature
                .states()
                .next()
                .map_or(quote!(()), ToTokens::to_token_stream);
            let new = self.constructor("repeat", &state_type);
            let round = self.conversion(quote!(Round::into_repeat));
            return (
                quote!(#runtime::Tasklet<#lifetime, #state_type>),
                quote!(#new(#name, move |#db, #context, #state| #call.map(#round))),
            );
        }
        let ok = self.ok_type();
        let new = self.constructor(
            if attribute.retries() {
                "retryable"
            } else {
                "new"
            },
            &ok,
        );
        (
            quote!(#runtime::Tasklet<#lifetime, #ok>),
            quote!(#new(#name, move |#db, #context| #call)),
        )
    }

    fn constructor(&self, method: &str, output: &TokenStream) -> TokenStream {
        let span = self
            .signature
            .states()
            .next()
            .map_or(self.returned.span(), Spanned::span);
        let runtime = self.runtime.at(span);
        let method = Ident::new(method, span);
        quote_spanned!(span=> #runtime::Tasklet::#method::<#output>)
    }

    fn chunk_step(&self, item_parameter: &Type) -> (TokenStream, TokenStream) {
        let Self {
            runtime,
            name,
            lifetime,
            attribute,
            ..
        } = self;
        let item = local("item");
        let db = local("db");
        let context = local("context");
        let state = local("state");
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
        let (form, taken) = if borrowed || needed_twice {
            ("by_ref", quote!(&#input))
        } else {
            ("by_value", quote!(#input))
        };
        let form = |prefix: &str| format!("{prefix}{form}");
        let state_type = self
            .signature
            .states()
            .next()
            .map_or(quote!(()), ToTokens::to_token_stream);
        let (form, closure) = match (stateful, concurrent) {
            (true, _) => (
                form("stateful_"),
                quote!(move |#item: #taken, #context, #db, #state: &mut #state_type| #body),
            ),
            (_, true) => (
                form("async_"),
                quote!(async move |#item: #taken, #context: &#runtime::StepContext| #body),
            ),
            _ => (form(""), quote!(move |#item: #taken, #context| #body)),
        };
        let workers = match attribute.values.get("concurrency") {
            Some(count) => Some(quote!(.concurrency(#count))),
            None => attribute
                .values
                .get("threads")
                .map(|count| quote!(.threads(#count))),
        };
        let span = self.chain_span();
        let lifetime = relocated(lifetime.to_token_stream(), span);
        let at = runtime.at(span);
        let form = Ident::new(&form, span);
        let built =
            quote_spanned!(span=> #at::ChunkStep::new(#name, #at::#form(#closure)) #workers);
        let processor = quote_spanned!(span=> impl #at::Processor<In = #input, Out = #filtering::Item, State = #state_type> + #lifetime);
        (
            quote_spanned!(span=> #at::ChunkStep<#lifetime, #processor>),
            built,
        )
    }

    /// The call of the user's function, as a `Result<_, Error>`. With `blocking`, an async one is
    /// waited for.
    fn call(&self, repeated: bool, item: &TokenStream, blocking: bool) -> TokenStream {
        let runtime = self.runtime;
        let function = &self.function.sig.ident;
        let arguments = self
            .signature
            .0
            .iter()
            .map(|parameter| match &parameter.role {
                Role::Item => item.clone(),
                Role::Db => local("db").into_token_stream(),
                Role::Context => local("context").into_token_stream(),
                Role::State(_) => local("state").into_token_stream(),
                Role::Given(name) if repeated && !matches!(parameter.ty, Type::Reference(_)) => {
                    self.reuse(
                        &with_lifetime(&parameter.ty, &self.lifetime),
                        &quote!(&#name),
                    )
                }
                Role::Given(name) => name.to_token_stream(),
            });
        let mut call = quote!(#function(#(#arguments),*));
        if self.function.sig.asyncness.is_some() {
            if let Some(limit) = self.attribute.values.get("timeout") {
                call = quote!(#runtime::timeout(#limit, #call));
            }
            call = if blocking {
                quote!(#runtime::block_on(#call)?)
            } else {
                quote!(#call.await)
            };
            call.extend(self.attribute.has("timeout").then(|| quote!(?)));
        }
        let fallible = self.fallible();
        let into_error = self.conversion(quote!(Fails::into_error));
        quote!(#fallible::into_result(#call).map_err(#into_error))
    }

    /// A closure that calls a trait's method on part of the returned value, and blames the return
    /// type if it cannot.
    fn conversion(&self, method: TokenStream) -> TokenStream {
        let runtime = self.runtime;
        let value = local("value");
        relocated(
            quote!(|#value| #runtime::__private::#method(#value)),
            self.returned.span(),
        )
    }

    fn reuse(&self, ty: &Type, reference: &TokenStream) -> TokenStream {
        let runtime = self.runtime;
        quote!(<#ty as #runtime::__private::Reusable>::reuse(#reference))
    }

    fn fallible(&self) -> TokenStream {
        let Self {
            runtime, returned, ..
        } = self;
        quote!(<#returned as #runtime::__private::Fallible<{ use #runtime::__private::Fallback as _; <#runtime::__private::Probe<#returned>>::IS_RESULT }>>)
    }

    /// What the function returns when it does not fail.
    fn ok_type(&self) -> TokenStream {
        let fallible = self.fallible();
        relocated(quote!(#fallible::Ok), self.returned.span())
    }

    /// Where the chain of builder calls stands. A state or an item that does not fit fails several
    /// times in it, and the compiler reports equal errors at one place only once.
    fn chain_span(&self) -> Span {
        Span::call_site().located_at(
            self.signature
                .states()
                .next()
                .map_or(self.function.sig.ident.span(), Spanned::span),
        )
    }

    fn options(&self) -> TokenStream {
        let values = &self.attribute.values;
        let errors = |list: &str, opposite: &str, policy: &str| match (
            values.get(list),
            values.get(opposite),
        ) {
            (Some(list), Some(opposite)) => Some(quote!(#list.except(#opposite))),
            (list, _) => list.or(values.get(policy)).cloned(),
        };
        let policies = [
            ("skip", errors("skip", "no_skip", "skip_policy")),
            ("retry", errors("retry", "no_retry", "retry_policy")),
        ];
        let plain = [
            "chunk",
            "skip_limit",
            "retry_limit",
            "backoff",
            "rate_limit",
            "start_limit",
            "rerun",
            "sensitive",
        ];
        let calls = policies
            .into_iter()
            .chain(plain.map(|method| (method, values.get(method).cloned())));
        let is_supplied =
            |parameter: &Parameter| matches!(parameter.role, Role::Item | Role::Db | Role::Context);
        let outside_only = (!self.signature.0.iter().any(is_supplied)).then(TokenStream::new);
        calls
            .chain([("outside_only", outside_only)])
            .filter_map(|(method, value)| {
                value.map(|value| (Ident::new(method, self.chain_span()), value))
            })
            .map(|(method, value)| quote_spanned!(method.span()=> .#method(#value)))
            .collect()
    }
}

/// Makes errors about these tokens point at `span`, without changing what their names mean.
fn relocated(tokens: TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), relocated(group.stream(), span)).into();
        }
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.into_iter().map(relocate).collect()
}
