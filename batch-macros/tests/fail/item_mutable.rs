use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: &mut u32) {
    *n *= 2;
}

fn main() {}

//~ 4:14
//~ this parameter cannot be `&mut`; take the item by value or as `&T`, and return what is to be written
