mod element;
mod reader;
mod record_name;
mod root;
mod writer;

pub use reader::{Elements, XmlReader};
pub use writer::{Document, XmlWriter};
