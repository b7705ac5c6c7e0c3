//! A stream of text in another encoding, as UTF-8.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::DecoderResult;

use super::ebcdic::CodePage;

/// Stands where the source is malformed. It is not UTF-8, so the record that has it is refused,
/// with its line, and the records before it are not.
const MALFORMED: u8 = 0xff;

pub(super) enum Decoder {
    Web(encoding_rs::Decoder),
    Ebcdic(&'static CodePage),
}

pub(super) struct Transcoder<R> {
    source: BufReader<R>,
    decoder: Decoder,
    decoded: io::Cursor<Vec<u8>>,
    is_done: bool,
}

impl<R: Read> Transcoder<R> {
    pub fn new(source: R, decoder: Decoder) -> Self {
        Self {
            source: BufReader::with_capacity(32 << 10, source),
            decoder,
            decoded: io::Cursor::default(),
            is_done: false,
        }
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let bytes = self.source.fill_buf()?;
        let is_last = bytes.is_empty();
        let mut text = String::with_capacity(3 * bytes.len() + 16);
        let (result, taken) = match &mut self.decoder {
            Decoder::Web(decoder) => {
                decoder.decode_to_string_without_replacement(bytes, &mut text, is_last)
            }
            Decoder::Ebcdic(page) => {
                page.decode(bytes, &mut text);
                (DecoderResult::InputEmpty, bytes.len())
            }
        };
        self.source.consume(taken);
        self.is_done = is_last && result == DecoderResult::InputEmpty;
        let mut decoded = text.into_bytes();
        if let DecoderResult::Malformed(..) = result {
            decoded.push(MALFORMED);
        }
        self.decoded = io::Cursor::new(decoded);
        Ok(())
    }
}

impl<R: Read> Read for Transcoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoded.fill_buf()?.is_empty() && !self.is_done {
            self.decode_more()?;
        }
        self.decoded.read(buffer)
    }
}
