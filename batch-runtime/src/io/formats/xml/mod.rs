mod element;
mod reader;
mod writer;

pub use reader::XmlReader;
pub use writer::XmlWriter;
