use batch_runtime::prelude::*;

struct Handle;

#[job]
fn nightly(job: &Job) -> Result<()> {
    job.run(open::step())?;
    Ok(())
}

#[step]
fn open() -> Result<Handle> {
    Ok(Handle)
}

fn main() {}
