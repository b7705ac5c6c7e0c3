use batch_runtime::prelude::*;

struct Total(u32);

#[step(chunk = 10)]
fn sum(n: u32, #[state] total: &mut Total) {
    total.0 += n;
}

fn main() {}

//~ 6:37
//~ `Total` cannot be a step's state
//~ state starts as its default, is copied to undo a failure, and is stored with each chunk
//~ add `#[derive(Clone, Default, Serialize, Deserialize)]` to `Total`
