//! The types in a step's signature, as the builder needs them.

use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Lifetime, Type, parse_quote};

use crate::companion::{bare, is_named};

/// Whether the type has a lifetime other than `'static`.
pub fn borrows(ty: &Type) -> bool {
    with_lifetime(ty, &parse_quote!('static))
        .to_token_stream()
        .to_string()
        != ty.to_token_stream().to_string()
}

/// The type that the reader must give, and whether the function borrows it.
pub fn item_type(parameter: &Type) -> (Type, bool) {
    let Type::Reference(reference) = parameter else {
        return (with_lifetime(parameter, &parse_quote!('static)), false);
    };
    match bare(&reference.elem) {
        _ if reference
            .lifetime
            .as_ref()
            .is_some_and(|lifetime| lifetime.ident == "static") =>
        {
            (parameter.clone(), false)
        }
        Type::Slice(syn::TypeSlice { elem, .. }) => (parse_quote!(::std::vec::Vec<#elem>), true),
        text if is_named(text, "str") => (parse_quote!(::std::string::String), true),
        other => (with_lifetime(other, &parse_quote!('static)), true),
    }
}

/// The type with this lifetime in place of each elided or named one.
pub fn with_lifetime(ty: &Type, lifetime: &Lifetime) -> Type {
    struct Replace<'a>(&'a Lifetime);

    impl VisitMut for Replace<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::Reference(reference) => {
                    reference.lifetime.get_or_insert_with(|| self.0.clone());
                }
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
