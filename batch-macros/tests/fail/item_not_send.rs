use batch_runtime::prelude::*;

#[step(chunk = 10)]
fn double(n: std::rc::Rc<u32>) -> u32 {
    *n * 2
}

fn main() {}

//~ 4:4
//~ `Rc<u32>` cannot be sent between threads safely
