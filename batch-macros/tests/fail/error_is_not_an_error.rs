use batch_runtime::prelude::*;

struct Odd;

#[step(chunk = 10)]
fn half(n: u32) -> Result<u32, Odd> {
    if n % 2 == 0 { Ok(n / 2) } else { Err(Odd) }
}

fn main() {}
