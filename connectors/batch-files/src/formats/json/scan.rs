//! Finds where JSON values end, without parsing them.

use batch_core::error::{Result, fail};
use batch_core::file::Input;

/// Passes over white space and these marks, and shows the byte that follows.
#[inline]
pub(super) fn peek(input: &mut Input, marks: &[u8]) -> Result<Option<u8>> {
    loop {
        let window = input.window();
        match window
            .iter()
            .position(|byte| !byte.is_ascii_whitespace() && !marks.contains(byte))
        {
            Some(at) => {
                let next = window[at];
                input.pass(at);
                return Ok(Some(next));
            }
            None if input.at_end() => return Ok(None),
            None => {
                // A CR at the very end may be half of a CRLF.
                input.pass(window.len().saturating_sub(1));
                input.more()?;
            }
        }
    }
}

/// The length of the value at the start of the window. It only matches brackets and quotes, so
/// that a bad element can be set aside and the next one read.
#[inline]
pub(super) fn value_length(input: &mut Input) -> Result<usize> {
    let mut at = 0;
    let mut depth = 0_usize;
    let mut in_string = false;
    loop {
        let window = input.window();
        while let Some(&byte) = window.get(at) {
            match (in_string, byte) {
                (true, b'\\') => at += 1,
                (true, b'\n') => {
                    fail!(
                        "a string in the record that starts on line {} is not closed on its line",
                        input.line()
                    )
                }
                (true, b'"') if depth == 0 => return Ok(at + 1),
                (_, b'"') => in_string = !in_string,
                (true, _) => {
                    at += memchr::memchr3(b'"', b'\\', b'\n', &window[at..])
                        .unwrap_or(window.len() - at)
                        - 1
                }
                (_, b'{' | b'[') => depth += 1,
                (_, b'}' | b']') if depth == 1 => return Ok(at + 1),
                (_, b'}' | b']' | b',' | b' ' | b'\t' | b'\n' | b'\r') if depth == 0 => {
                    return Ok(at.max(1));
                }
                (_, b'}' | b']') => depth -= 1,
                _ => {}
            }
            at += 1;
        }
        if input.at_end() {
            fail!(
                "the file ends inside the record that starts on line {}; it is cut short, or a \
                 bracket there is not closed",
                input.line()
            );
        }
        input.more()?;
    }
}

/// Consumes the value at the start of the window. A list or object may have any size.
pub(super) fn pass_value(input: &mut Input) -> Result<()> {
    let mut depth = 0_usize;
    loop {
        let length = match peek(input, b",:")? {
            Some(b'{' | b'[') => {
                depth += 1;
                1
            }
            Some(b'}' | b']') if depth > 0 => {
                depth -= 1;
                1
            }
            Some(_) => value_length(input)?,
            None => fail!("the file ends inside a member of its object, so it is cut short"),
        };
        input.pass(length);
        if depth == 0 {
            return Ok(());
        }
    }
}
