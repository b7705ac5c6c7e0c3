//! The rules that span several arguments, or an argument and the signature.

use syn::{Error, ItemFn, Result, ReturnType, Type};

use super::signature::Role;
use super::types::borrows;
use super::{Attribute, Signature};
use crate::companion::find_word;

pub fn check(attribute: &Attribute, signature: &Signature, function: &ItemFn) -> Result<()> {
    if let Some(second) = signature.states().nth(1) {
        return Err(Error::new_spanned(
            second,
            "a step has one #[state]; put both values in one struct",
        ));
    }
    if attribute.has("chunk") {
        chunk_step(attribute, signature, function)
    } else {
        tasklet(attribute, signature)
    }?;
    faults(attribute)?;
    execution(attribute, signature, function)?;
    match &function.sig.output {
        ReturnType::Type(_, ty) if find_word(ty, "impl").is_some() => Err(Error::new_spanned(
            ty,
            "a step cannot return `impl Trait`; name the type",
        )),
        ReturnType::Type(_, ty) if borrows(ty) => Err(Error::new_spanned(
            ty,
            "a step's output outlives the call, so it cannot borrow; return an owned value, such \
             as `String` for `&str`",
        )),
        _ => Ok(()),
    }
}

fn tasklet(attribute: &Attribute, signature: &Signature) -> Result<()> {
    if let Some((name, span)) = attribute.seen.any_of(&[
        "skip",
        "skip_policy",
        "no_skip",
        "skip_limit",
        "threads",
        "concurrency",
        "sensitive",
    ]) {
        return Err(Error::new(
            span,
            format!(
                "`{name}` is for a step that works on items; add `chunk = 100` to make it one, or \
                 remove `{name}`"
            ),
        ));
    }
    match signature.states().next() {
        Some(state) if !attribute.has("repeat") => Err(Error::new_spanned(
            state,
            "a tasklet runs once, so it has no #[state]; return the value, or add `repeat` for \
             rounds or `chunk = 100` for items",
        )),
        _ => Ok(()),
    }
}

fn chunk_step(attribute: &Attribute, signature: &Signature, function: &ItemFn) -> Result<()> {
    if let Some(span) = attribute.seen.span("repeat") {
        return Err(Error::new(
            span,
            "`repeat` is for a tasklet; a step with `chunk` already runs until its reader ends",
        ));
    }
    let message = "a step with `chunk` takes one item as its first parameter; add it, or remove \
        `chunk` for a step that runs once";
    match (signature.item(), signature.0.first()) {
        (None, None) => return Err(Error::new(function.sig.paren_token.span.join(), message)),
        (None, Some(first)) => return Err(Error::new_spanned(&first.ty, message)),
        _ => {}
    }
    for parameter in &signature.0 {
        let fix = match (&parameter.role, &parameter.ty) {
            (Role::Item, Type::Reference(reference)) if reference.mutability.is_some() => {
                "take the item by value or as `&T`, and return what is to be written"
            }
            (Role::Given(_), Type::Reference(reference)) if reference.mutability.is_some() => {
                "mark it #[state], so that it is undone with a failure and survives a restart"
            }
            _ => continue,
        };
        return Err(Error::new_spanned(
            &parameter.ty,
            format!("this parameter cannot be `&mut`; {fix}"),
        ));
    }
    Ok(())
}

fn faults(attribute: &Attribute) -> Result<()> {
    let seen = &attribute.seen;
    for (list, policy, opposite) in [
        ("skip", "skip_policy", "no_skip"),
        ("retry", "retry_policy", "no_retry"),
    ] {
        if let (Some(span), true) = (seen.span(policy), attribute.has(list)) {
            return Err(Error::new(
                span,
                format!("`{policy}` replaces `{list}`; keep one of them"),
            ));
        }
        if let (Some(span), false) = (seen.span(opposite), attribute.has(list)) {
            return Err(Error::new(
                span,
                format!(
                    "`{opposite}` makes exceptions to `{list}`; add `{list} = ..`, or remove \
                     `{opposite}`"
                ),
            ));
        }
    }
    match (
        seen.any_of(&["skip", "skip_policy"]),
        seen.span("skip_limit"),
    ) {
        (Some((name, span)), None) => Err(Error::new(
            span,
            format!("`{name}` needs a limit; add `skip_limit = 50`, or `skip_limit = unlimited`"),
        )),
        (None, Some(span)) => Err(Error::new(
            span,
            "`skip_limit` needs the errors to skip; add them, as in `skip = ParseError`",
        )),
        _ => match seen.any_of(&["retry_limit", "backoff"]) {
            Some((name, span)) if !attribute.retries() => Err(Error::new(
                span,
                format!("`{name}` needs the errors to retry; add them, as in `retry = Transient`"),
            )),
            _ => Ok(()),
        },
    }
}

fn execution(attribute: &Attribute, signature: &Signature, function: &ItemFn) -> Result<()> {
    let seen = &attribute.seen;
    match (
        function.sig.asyncness,
        seen.span("threads"),
        seen.any_of(&["concurrency", "timeout"]),
    ) {
        (Some(keyword), ..) if !cfg!(feature = "async") => {
            return Err(Error::new(
                keyword.span,
                "an async step needs the `async` feature; in Cargo.toml, give batch-runtime \
                 `features = [\"async\"]`",
            ));
        }
        (Some(_), Some(span), _) => {
            return Err(Error::new(
                span,
                "`threads` is for a plain function; for an `async fn`, write `concurrency`",
            ));
        }
        (None, _, Some((name, span))) => {
            let fix = if name == "timeout" {
                "remove `timeout`"
            } else {
                "write `threads`"
            };
            return Err(Error::new(
                span,
                format!("`{name}` is for an `async fn`; make the function async, or {fix}"),
            ));
        }
        _ => {}
    }
    match (
        seen.any_of(&["threads", "concurrency"]),
        signature.stateful(),
    ) {
        (Some((name, span)), Some(parameter)) => {
            let (what, instead) = if matches!(parameter.role, Role::Db) {
                ("`&Db`", "do the database work in the writer")
            } else {
                ("#[state]", "total in a later step")
            };
            Err(Error::new(
                span,
                format!(
                    "a step that takes {what} handles one item at a time; remove `{name}`, or \
                     {instead}"
                ),
            ))
        }
        _ => Ok(()),
    }
}
