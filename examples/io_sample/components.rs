use batch_runtime::{Chunk, Effects, WriteSetup, prelude::*, xml::Components};

/// What `job.xml` refers to by name.
pub fn all() -> Components {
    Components::new()
        .reader("itemReader", |_| {
            Ok(IterReader::new((1..=10).map(|id| Item {
                id,
                name: format!("item {id}"),
            })))
        })
        .writer("itemWriter", |_| Ok(ItemWriter))
}

struct Item {
    id: i64,
    name: String,
}

/// Makes its own table, since the job has no step for that.
struct ItemWriter;

impl Writer<Item> for ItemWriter {
    type Checkpoint = ();

    fn effects(&self) -> Effects {
        Effects::Database
    }

    fn write(&mut self, items: &[Item], chunk: &mut Chunk<'_>) -> Result<()> {
        for item in items {
            chunk.db().execute(
                "INSERT INTO items (id, name) VALUES (?, ?)",
                (item.id, &item.name),
            )?;
        }
        Ok(())
    }

    fn checkpoint(&mut self, _flush: bool) -> Result<()> {
        Ok(())
    }

    fn open(&mut self, _checkpoint: Option<()>, setup: &WriteSetup<'_>) -> Result<()> {
        setup.db().execute_batch(
            "CREATE TABLE IF NOT EXISTS items (id BIGINT NOT NULL, name TEXT NOT NULL)",
        )
    }
}
