//! Readers and writers whose types are chosen by a file. Their items keep their types, and are not
//! boxed.

use std::path::Path;

use batch_core::record::stored;
use ron::value::RawValue;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use crate::{
    Access, Chunk, Db, Effects, Origin, ReadChunk, ReadSetup, Reader, Result, Storable, Summary,
    WriteSetup, Writer,
};

pub type AnyReader<T> = Erased<dyn Reader<Item = T, Checkpoint = AnyCheckpoint>>;
pub type AnyWriter<T> = Erased<dyn Writer<T, Checkpoint = AnyCheckpoint>>;

/// Hides the type of a checkpoint, which is all that keeps readers of one item type from being one
/// trait object.
pub struct Erased<T: ?Sized>(Box<T>);

pub fn reader<R: Reader + 'static>(reader: R) -> AnyReader<R::Item> {
    Erased(Box::new(Erased(Box::new(reader))))
}

pub fn writer<T>(writer: impl Writer<T> + 'static) -> AnyWriter<T> {
    Erased(Box::new(Erased(Box::new(writer))))
}

/// Stored exactly as the checkpoint itself would be, since a reader may ask for an earlier one by
/// its type.
pub struct AnyCheckpoint(Result<Box<RawValue>, ron::Error>);

impl AnyCheckpoint {
    fn new(checkpoint: &impl Storable) -> Self {
        Self(RawValue::from_rust(checkpoint))
    }

    fn typed<T: Storable>(self) -> Result<T> {
        stored::from_text(self.0?.get_ron())
    }
}

impl Serialize for AnyCheckpoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0
            .as_ref()
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for AnyCheckpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(|raw| Self(Ok(raw)))
    }
}

impl<R: Reader + ?Sized> Reader for Erased<R> {
    type Item = R::Item;
    type Checkpoint = AnyCheckpoint;

    fn open(&mut self, checkpoint: Option<AnyCheckpoint>, setup: &mut ReadSetup<'_>) -> Result<()> {
        self.0
            .open(checkpoint.map(AnyCheckpoint::typed).transpose()?, setup)
    }

    fn read(&mut self) -> Result<Option<R::Item>> {
        self.0.read()
    }

    fn checkpoint(&mut self) -> AnyCheckpoint {
        AnyCheckpoint::new(&self.0.checkpoint())
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn origin(&self) -> Origin<'_> {
        self.0.origin()
    }

    fn progress(&self) -> Option<f64> {
        self.0.progress()
    }

    fn ignored(&self) -> crate::Ignored {
        self.0.ignored()
    }

    fn access(&self) -> Access {
        self.0.access()
    }

    fn fetch(&mut self, db: &Db, count: usize) -> Result<()> {
        self.0.fetch(db, count)
    }

    fn read_chunk(&mut self, chunk: &mut ReadChunk<'_, R::Item>) -> Result<()> {
        self.0.read_chunk(chunk)
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}

impl<T, W: Writer<T> + ?Sized> Writer<T> for Erased<W> {
    type Checkpoint = AnyCheckpoint;

    fn effects(&self) -> Effects {
        self.0.effects()
    }

    fn write(&mut self, items: &[T], chunk: &mut Chunk<'_>) -> Result<()> {
        self.0.write(items, chunk)
    }

    fn checkpoint(&mut self, flush: bool) -> Result<AnyCheckpoint> {
        Ok(AnyCheckpoint::new(&self.0.checkpoint(flush)?))
    }

    fn open(&mut self, checkpoint: Option<AnyCheckpoint>, setup: &WriteSetup<'_>) -> Result<()> {
        self.0
            .open(checkpoint.map(AnyCheckpoint::typed).transpose()?, setup)
    }

    fn mark(&mut self) {
        self.0.mark();
    }

    fn undo(&mut self) {
        self.0.undo();
    }

    fn finish(&mut self, summary: &Summary<'_>) -> Result<()> {
        self.0.finish(summary)
    }

    fn publish(&mut self) -> Result<()> {
        self.0.publish()
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn preview(&self, item: &T) -> Option<String> {
        self.0.preview(item)
    }

    fn database(&self) -> Result<Option<&Path>> {
        self.0.database()
    }

    fn abort(&mut self) {
        self.0.abort();
    }
}
