//! The `#[step]` and `#[job]` attributes. Use them through `batch-runtime`, which exports them.

mod arguments;
mod companion;
mod job;
mod step;

use proc_macro::TokenStream;

#[doc = include_str!("step/docs.md")]
#[proc_macro_attribute]
pub fn step(arguments: TokenStream, function: TokenStream) -> TokenStream {
    companion::expand("step", function.into(), |function| {
        step::generate(arguments.into(), function)
    })
    .into()
}

#[doc = include_str!("job/docs.md")]
#[proc_macro_attribute]
pub fn job(arguments: TokenStream, function: TokenStream) -> TokenStream {
    companion::expand("job", function.into(), |function| {
        job::generate(arguments.into(), function)
    })
    .into()
}
