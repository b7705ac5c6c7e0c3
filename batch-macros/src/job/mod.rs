//! `#[job]`: parse and validate the arguments and parameters, then expand.

mod expand;
mod parse;

use proc_macro2::TokenStream;
use syn::{ItemFn, Result};

use crate::companion::{Generated, Runtime};

pub fn generate(arguments: TokenStream, function: &ItemFn) -> Result<Generated> {
    Ok(expand::expand(
        &parse::Job::parse(arguments, function)?,
        function,
        &Runtime::find(),
    ))
}
