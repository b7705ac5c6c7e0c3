use batch_runtime::prelude::*;

#[step]
fn clear(db: Db) -> Result<()> {
    db.execute_batch("DELETE FROM books")
}

fn main() {}

//~ 4:14
//~ the step lends out its `Db`; take it as `&Db`
