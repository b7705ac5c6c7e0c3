mod element;
mod reader;
mod writer;

pub use reader::{Elements, XmlReader};
pub use writer::{Document, XmlWriter};
