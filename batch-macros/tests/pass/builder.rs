//! Item types are inferred from either end of a step, also through generic code.

use batch_runtime::testing::{Collector, TestJob};
use batch_runtime::{pass_through, prelude::*};

#[step(chunk = 2)]
fn double(n: u64) -> u64 {
    n * 2
}

fn copy<T: Send + 'static>(reader: impl Reader<Item = T>, writer: impl Writer<T>) -> Result<u64> {
    let step = ChunkStep::new("copy", pass_through()).read(reader).write(writer);
    Ok(TestJob::new()?.run_step(step)?.written)
}

fn main() -> Result<()> {
    assert_eq!(copy(IterReader::new(["a", "b"]), Discard)?, 2);

    let texts = Collector::new();
    let step =
        ChunkStep::new("trim", pass_through()).read(IterReader::new([" a "])).map(|text| format!("<{}>", text.trim()));
    TestJob::new()?.run_step(step.write(texts.clone()))?;
    assert_eq!(texts.items(), ["<a>"]);

    let mut sum = 0;
    let add = FnWriter::new(|n, _key| {
        sum += n;
        Ok(())
    });
    TestJob::new()?.run_step(double::step().write(add).read(IterReader::new([1, 2])))?;
    assert_eq!(sum, 6);
    Ok(())
}
