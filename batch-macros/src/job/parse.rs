use std::collections::HashSet;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, Error, Expr, ExprLit, GenericArgument, Ident, ItemFn, Lit, LitBool, LitStr, Meta,
    Pat, PatType, PathArguments, Result, Type,
};

use crate::arguments::{self, Known};
use crate::companion::{bare, is_reference_to, last_segment, parameters};

const JOB: &[Known] = &[
    ("name", "name = \"catalog\""),
    ("restartable", "restartable = false"),
    ("version", "version = \"2\""),
    ("listener", "listener = MyListener"),
    ("steps", "steps = [\"import\"]"),
];

const PARAM: &[Known] = &[
    ("default", "default = 100"),
    ("identifying", "identifying = false"),
    ("secret", "secret"),
    ("env", "env = \"API_TOKEN\""),
    ("validate", "validate = is_weekday"),
];

/// The launcher's own flags.
const RESERVED: [&str; 13] = [
    "database",
    "json",
    "set",
    "new_instance",
    "dry_run",
    "stop_after",
    "help",
    "config",
    "table_prefix",
    "jobs",
    "temporal",
    "task_queue",
    "external_workers",
];

pub struct Job {
    pub name: String,
    pub about: String,
    /// Calls on `JobDefinition`.
    pub options: TokenStream,
    /// The names that the body gives to steps which it builds itself.
    pub step_names: Vec<LitStr>,
    pub params: Vec<Param>,
}

pub struct Param {
    pub ident: Ident,
    pub help: String,
    pub count: Count,
    /// The type of one value.
    pub value: Type,
    pub secret: bool,
    /// Calls on `Param`.
    pub options: TokenStream,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Count {
    One,
    Optional,
    List,
}

impl Job {
    pub fn parse(arguments: TokenStream, function: &ItemFn) -> Result<Self> {
        let mut name = function.sig.ident.unraw().to_string();
        let mut options = TokenStream::new();
        arguments::parse(arguments, JOB, |argument, input| {
            if argument == "name" {
                name = arguments::name(input)?.value();
                return Ok(());
            }
            let method = Ident::new(argument, input.span());
            let value = input.parse::<Expr>()?;
            options.extend(if argument == "steps" {
                quote!(.steps(&#value))
            } else {
                quote!(.#method(#value))
            });
            Ok(())
        })?;
        if let Some(keyword) = function.sig.asyncness {
            return Err(Error::new(
                keyword.span,
                "a job's body is not async; remove `async`, and put the awaiting in an `async fn` \
                 step",
            ));
        }
        let message = "a job's first parameter is `job: &Job`, through which it runs its steps";
        match parameters(function).next() {
            None => return Err(Error::new(function.sig.paren_token.span.join(), message)),
            Some(first) if !is_reference_to(&first.ty, "Job") => {
                return Err(Error::new_spanned(first, message));
            }
            Some(_) => {}
        }
        let params = parameters(function)
            .skip(1)
            .map(Param::parse)
            .collect::<Result<Vec<_>>>()?;
        let mut flags = HashSet::new();
        if let Some(Param { ident, .. }) = params
            .iter()
            .find(|param| !flags.insert(name_of(&param.ident)))
        {
            let flag = name_of(ident).replace('_', "-");
            return Err(Error::new(
                ident.span(),
                format!("another parameter is `--{flag}` too; give this one another name"),
            ));
        }
        Ok(Self {
            name,
            about: docs(&function.attrs),
            options,
            step_names: step_names(function.block.to_token_stream()),
            params,
        })
    }
}

impl Param {
    fn parse(parameter: &PatType) -> Result<Self> {
        let Pat::Ident(syn::PatIdent { ident, .. }) = &*parameter.pat else {
            return Err(Error::new_spanned(
                &parameter.pat,
                "a job parameter needs a plain name, which becomes its flag",
            ));
        };
        let name = name_of(ident);
        if RESERVED.contains(&name.as_str()) {
            let flag = name.replace('_', "-");
            return Err(Error::new(
                ident.span(),
                format!("the launcher has its own `--{flag}`; give this parameter another name"),
            ));
        }
        let (count, value) = count_and_value(&parameter.ty);
        if let Type::Reference(_) = value {
            return Err(Error::new_spanned(
                value,
                "a job parameter is parsed from text, so it must be owned, such as `String` or \
                 `PathBuf`",
            ));
        }
        let mut param = Self {
            ident: ident.clone(),
            help: docs(&parameter.attrs),
            count,
            value: value.clone(),
            secret: false,
            options: TokenStream::new(),
        };
        for attribute in &parameter.attrs {
            match &attribute.meta {
                Meta::List(list) if list.path.is_ident("param") => {
                    param.refine(list.tokens.clone())?
                }
                other if other.path().is_ident("param") => {
                    return Err(Error::new_spanned(
                        attribute,
                        "say what is to change, as in #[param(default = 100)]",
                    ));
                }
                other if other.path().is_ident("state") => {
                    return Err(Error::new_spanned(
                        attribute,
                        "#[state] is for a step; a job passes on what its steps return",
                    ));
                }
                _ => {}
            }
        }
        Ok(param)
    }

    fn refine(&mut self, arguments: TokenStream) -> Result<()> {
        let mut identifying = None;
        let mut variable = None;
        let seen = arguments::parse(arguments, PARAM, |argument, input| {
            match argument {
                "identifying" => identifying = Some(input.parse::<LitBool>()?),
                "env" => variable = Some(input.parse::<LitStr>()?),
                "secret" => self.secret = true,
                _ => {
                    let span = input.span();
                    let value = input.parse::<Expr>()?;
                    let is_fixed = argument == "default" && is_constant(&value);
                    let method =
                        Ident::new(if is_fixed { "fixed_default" } else { argument }, span);
                    self.options.extend(quote!(.#method(#value)));
                }
            }
            Ok(())
        })?;
        match (seen.span("default"), seen.span("env"), &identifying) {
            (Some(span), ..) if self.secret => {
                return Err(Error::new(
                    span,
                    "a secret cannot have a default, which would be shown; make it an `Option`",
                ));
            }
            (Some(span), ..) if self.count != Count::One => {
                return Err(Error::new(
                    span,
                    "a parameter with a default always has one value; take it out of the `Option` \
                     or `Vec`",
                ));
            }
            (_, Some(span), _) if !self.secret => {
                return Err(Error::new(
                    span,
                    "`env` names the variable of a secret; add `secret`",
                ));
            }
            (.., Some(yes)) if yes.value && self.secret => {
                return Err(Error::new(
                    yes.span,
                    "a secret is never stored, so it cannot identify an instance",
                ));
            }
            _ => {}
        }
        self.options
            .extend(identifying.map(|identifying| quote!(.identifying(#identifying))));
        self.options.extend(
            variable
                .map(|variable| quote!(.secret_from(#variable)))
                .or(self.secret.then(|| quote!(.secret()))),
        );
        Ok(())
    }
}

/// Whether an expression has the same value at every launch of one build.
fn is_constant(value: &Expr) -> bool {
    match value {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Neg(_)) && is_constant(&unary.expr),
        Expr::Binary(binary) => is_constant(&binary.left) && is_constant(&binary.right),
        Expr::Group(syn::ExprGroup { expr, .. }) | Expr::Paren(syn::ExprParen { expr, .. }) => {
            is_constant(expr)
        }
        _ => false,
    }
}

/// A parameter that the body does not use may start with `_`, which is no part of its flag.
pub fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string().trim_start_matches('_').to_owned()
}

fn count_and_value(ty: &Type) -> (Count, &Type) {
    let wrapped = last_segment(ty).and_then(|segment| {
        let count = [("Option", Count::Optional), ("Vec", Count::List)]
            .into_iter()
            .find(|(name, _)| segment.ident == name)?
            .1;
        match &segment.arguments {
            PathArguments::AngleBracketed(arguments) => match arguments.args.first()? {
                GenericArgument::Type(value) => Some((count, bare(value))),
                _ => None,
            },
            _ => None,
        }
    });
    wrapped.unwrap_or((Count::One, bare(ty)))
}

/// Doc comments as paragraphs.
fn docs(attributes: &[Attribute]) -> String {
    let lines = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("doc"))
        .filter_map(
            |attribute| match &attribute.meta.require_name_value().ok()?.value {
                Expr::Lit(ExprLit {
                    lit: Lit::Str(line),
                    ..
                }) => Some(line.value().trim().to_owned()),
                _ => None,
            },
        );
    lines
        .collect::<Vec<_>>()
        .split(String::is_empty)
        .map(|paragraph| paragraph.join(" "))
        .collect::<Vec<_>>()
        .join("\n\n")
        .trim()
        .to_owned()
}

/// The strings in calls such as `ChunkStep::new("copy", ..)` and `.name("copy")`.
fn step_names(tokens: TokenStream) -> Vec<LitStr> {
    let mut names = Vec::new();
    let mut before = Vec::new();
    for token in tokens {
        if let TokenTree::Group(group) = &token {
            let names_a_step = match &before[..] {
                [.., dot, method] if dot == "." => method == "name",
                [.., ty, _, _, _] => ty == "ChunkStep" || ty == "Tasklet" || ty == "Partitioned",
                _ => false,
            };
            let first = group.stream().into_iter().next().filter(|_| names_a_step);
            names.extend(first.and_then(|first| syn::parse2::<LitStr>(first.into()).ok()));
            names.extend(step_names(group.stream()));
        }
        before.push(if let TokenTree::Group(_) = token {
            String::new()
        } else {
            token.to_string()
        });
    }
    names
}
