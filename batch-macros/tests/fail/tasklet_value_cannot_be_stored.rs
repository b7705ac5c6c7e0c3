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

//~ 12:14
//~ `Handle` cannot be stored in the job repository
//~ a restart must be able to bring this value back
//~ add `#[derive(Serialize, Deserialize)]` to `Handle`
