//! Tells a record from an element of the same or a like name that only holds records.

use batch_core::record::same_name;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

pub(super) struct RecordName {
    pub name: String,
    /// Whether the item has a field of this name too.
    pub is_recursive: bool,
}

fn has_attributes(tag: &BytesStart<'_>) -> bool {
    // Namespaces, and hints such as `xsi:schemaLocation`, are no data.
    let mut attributes = tag.attributes().flatten();
    attributes.any(|own| own.key.prefix().is_none() && own.key.as_namespace_binding().is_none())
}

impl RecordName {
    /// Whether an empty element is a record.
    pub fn is(&self, tag: &BytesStart<'_>, is_root: bool) -> bool {
        self.is_named(tag) && (!is_root || has_attributes(tag))
    }

    /// Whether the tag that the reader has just read starts a record.
    pub fn starts(&self, tag: &BytesStart<'_>, reader: &Reader<&[u8]>, is_root: bool) -> bool {
        self.is_named(tag) && !self.is_wrapper(tag, reader, is_root)
    }

    fn is_named(&self, tag: &BytesStart<'_>) -> bool {
        self.is_exact(tag) || same_name(tag.local_name().as_ref(), &self.name)
    }

    fn is_exact(&self, tag: &BytesStart<'_>) -> bool {
        AsRef::<str>::as_ref(&tag.local_name()) == self.name
    }

    /// Whether an element with the records' name, or a like one, only holds them, as `<R>` holds
    /// `<r>`. The reader stands after its start. False if the window ends too soon to tell.
    fn is_wrapper(&self, tag: &BytesStart<'_>, reader: &Reader<&[u8]>, is_root: bool) -> bool {
        let is_exact = self.is_exact(tag);
        if is_exact && !is_root {
            return false;
        }
        let is_bare_root = is_root && !has_attributes(tag);
        let mut inside = reader.clone();
        let mut is_first = true;
        loop {
            match inside.read_event() {
                Ok(Event::Start(_) | Event::Empty(_)) if self.is_recursive => return false,
                Ok(Event::Start(child) | Event::Empty(child)) => {
                    if (!is_exact && self.is_exact(&child))
                        || (is_first && is_bare_root && self.is_named(&child))
                    {
                        return true;
                    }
                    // Only a root has other things before its records.
                    if is_exact || !is_root {
                        return false;
                    }
                    is_first = false;
                }
                Ok(Event::End(_)) if is_first => return is_bare_root,
                Ok(Event::Text(text)) if text.xml10_content().trim_ascii().is_empty() => {}
                Ok(Event::Text(_) | Event::CData(_) | Event::GeneralRef(_)) if is_first => {
                    return false;
                }
                Ok(Event::Eof) | Err(_) => return false,
                Ok(_) => {}
            }
        }
    }
}
