//! `#[step]`: parse the arguments and the signature, validate them together, expand.

mod attribute;
mod expand;
mod matcher;
mod signature;
mod types;
mod validate;

use proc_macro2::TokenStream;
use syn::{ItemFn, Result};

use crate::companion::{Generated, Runtime};
use attribute::Attribute;
use signature::Signature;

pub fn generate(arguments: TokenStream, function: &ItemFn) -> Result<Generated> {
    let runtime = Runtime::find();
    let attribute = Attribute::parse(arguments, &runtime)?;
    let signature = Signature::parse(function, attribute.has("chunk"))?;
    validate::check(&attribute, &signature, function)?;
    Ok(expand::expand(&attribute, &signature, function, &runtime))
}
