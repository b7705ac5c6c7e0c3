use batch_runtime::prelude::*;

struct Total(u32);

#[step(chunk = 10, skip = ParseError, skip_limit = 5)]
fn sum(n: u32, #[state] totals: &mut Vec<Total>) {
    totals.push(Total(n));
}

#[job]
fn nightly(job: &Job) -> Result<()> {
    job.run(sum::step().read(IterReader::new([1])).write(Discard))?;
    Ok(())
}

fn main() {}

//~ 6:38
//~ `Vec<Total>` cannot be a step's state
//~ state starts as its default, is copied to undo a failure, and is stored with each chunk
//~ add `#[derive(Clone, Default, Serialize, Deserialize)]` to `Vec<Total>`
