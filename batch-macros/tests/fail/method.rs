use batch_runtime::prelude::*;

struct Importer;

impl Importer {
    #[step(chunk = 10)]
    fn double(&self, n: u32) -> u32 {
        n * 2
    }
}

fn main() {
    Importer.double(1);
}
