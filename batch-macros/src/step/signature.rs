//! What each parameter of a step function is for.

use quote::format_ident;
use syn::{Error, Ident, ItemFn, Pat, PatType, Result, Type};

use crate::companion::{bare, is_named, is_reference_to, parameters};

pub enum Role {
    Item,
    Db,
    Context,
    /// With the type behind the `&mut`.
    State(Box<Type>),
    /// A parameter of `step(..)`, under this name.
    Given(Ident),
}

pub struct Parameter {
    pub role: Role,
    pub ty: Type,
}

pub struct Signature(pub Vec<Parameter>);

impl Signature {
    pub fn parse(function: &ItemFn, is_chunk: bool) -> Result<Self> {
        let parameter = |(index, parameter): (usize, &PatType)| {
            let role = match runtime_role(parameter)? {
                Some(role) => role,
                None if is_chunk && index == 0 => Role::Item,
                None => Role::Given(match &*parameter.pat {
                    // A parameter named after the function would hide it.
                    Pat::Ident(named) if named.ident != function.sig.ident => named.ident.clone(),
                    _ => format_ident!("argument_{index}"),
                }),
            };
            Ok(Parameter {
                role,
                ty: bare(&parameter.ty).clone(),
            })
        };
        parameters(function)
            .enumerate()
            .map(parameter)
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn item(&self) -> Option<&Type> {
        self.0
            .first()
            .filter(|first| matches!(first.role, Role::Item))
            .map(|first| &first.ty)
    }

    pub fn states(&self) -> impl Iterator<Item = &Type> {
        self.0.iter().filter_map(|parameter| {
            if let Role::State(state) = &parameter.role {
                Some(&**state)
            } else {
                None
            }
        })
    }

    /// The first parameter through which the function does work that a failure must undo.
    pub fn stateful(&self) -> Option<&Parameter> {
        self.0
            .iter()
            .find(|parameter| matches!(parameter.role, Role::Db | Role::State(_)))
    }

    pub fn given(&self) -> impl Iterator<Item = (&Ident, &Type)> {
        self.0.iter().filter_map(|parameter| {
            if let Role::Given(name) = &parameter.role {
                Some((name, &parameter.ty))
            } else {
                None
            }
        })
    }
}

fn runtime_role(parameter: &PatType) -> Result<Option<Role>> {
    let ty = bare(&parameter.ty);
    if let Some(foreign) = parameter
        .attrs
        .iter()
        .find(|attribute| attribute.path().is_ident("param"))
    {
        return Err(Error::new_spanned(
            foreign,
            "#[param] is for the parameters of a #[job]; a step's are given to `step(..)`",
        ));
    }
    if parameter
        .attrs
        .iter()
        .any(|attribute| attribute.path().is_ident("state"))
    {
        return match ty {
            Type::Reference(reference) if reference.mutability.is_some() => {
                Ok(Some(Role::State(reference.elem.clone())))
            }
            _ => Err(Error::new_spanned(
                ty,
                "a #[state] parameter must be `&mut`, as in `#[state] total: &mut Total`",
            )),
        };
    }
    for (name, role) in [("Db", Role::Db), ("StepContext", Role::Context)] {
        if is_reference_to(ty, name) {
            return Ok(Some(role));
        }
        if is_named(ty, name)
            || matches!(ty, Type::Reference(reference) if is_named(&reference.elem, name))
        {
            return Err(Error::new_spanned(
                ty,
                format!("the step lends out its `{name}`; take it as `&{name}`"),
            ));
        }
    }
    Ok(None)
}
