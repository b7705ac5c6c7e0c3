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

//~ 7:16
//~ a method cannot be a step; make it a free function, and take what it needs as a parameter
