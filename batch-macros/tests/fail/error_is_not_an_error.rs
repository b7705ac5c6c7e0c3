use batch_runtime::prelude::*;

struct Odd;

#[step(chunk = 10)]
fn half(n: u32) -> Result<u32, Odd> {
    if n % 2 == 0 { Ok(n / 2) } else { Err(Odd) }
}

fn main() {}

//~ 6:20
//~ `Odd` is not an error type
//~ the function must fail with an error
//~ implement `std::error::Error` for `Odd`, for example with `#[derive(Debug, thiserror::Error)]`
