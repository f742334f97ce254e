//! Decodes a text file, and buffers it in whole lines.

use std::io::Read;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Fault, Result};

/// The minimum size of a read.
const CHUNK_BYTES: usize = 1 << 20;

/// A line must fit in memory, and a file may have no line endings at all.
const MAX_LINE_BYTES: usize = 256 << 20;

/// A window on a file's lines. Every line end is `\n`, so the text holds no `\r`.
pub struct Text {
    /// It is `None` once the file has ended.
    reader: Option<Box<dyn Read>>,
    lines: String,
    /// Where the pending lines start, and the number of the first.
    start: usize,
    line: usize,
    /// What has been read of the line after them.
    partial: Vec<u8>,
    rewrite: Option<Rewrite>,
}

type Rewrite = Box<dyn Fn(&str) -> String>;

impl Text {
    pub fn open(
        reader: impl Read + 'static,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, Fault> {
        // Passing UTF-8 through keeps bad bytes, which would otherwise be replaced silently.
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .utf8_passthru(encoding.is_none())
            .bom_override(true)
            .strip_bom(true)
            .build(reader);
        let mut text = Self { reader: Some(Box::new(reader)), ..Self::whole(String::new()) };
        text.fill().map(|()| text)
    }

    /// The text that [`into_string`](Self::into_string) gave.
    pub fn whole(lines: String) -> Self {
        Self { reader: None, lines, start: 0, line: 1, partial: Vec::new(), rewrite: None }
    }

    pub fn into_string(mut self) -> Result<String, Fault> {
        while !self.is_last() {
            self.fill()?;
        }
        Ok(self.lines)
    }

    /// The lines that have been read and not yet consumed.
    pub fn pending(&self) -> &str {
        &self.lines[self.start..]
    }

    /// The number of the first pending line.
    pub fn line(&self) -> usize {
        self.line
    }

    /// Whether the file ends with the pending lines.
    pub fn is_last(&self) -> bool {
        self.reader.is_none()
    }

    pub fn consume(&mut self, bytes: usize) {
        self.line += line_ends(&self.pending()[..bytes]);
        self.start += bytes;
    }

    /// The next line, which is not consumed.
    pub fn peek_line(&mut self) -> Result<Option<&str>, Fault> {
        if self.pending().is_empty() {
            self.fill()?;
        }
        Ok(self.pending().split_inclusive('\n').next())
    }

    /// Consumes a line, and returns it with its number.
    pub fn next_line(&mut self) -> Result<Option<(usize, &str)>, Fault> {
        if self.pending().is_empty() {
            self.fill()?;
        }
        let line = self.lines[self.start..].split_inclusive('\n').next();
        Ok(line.map(|line| {
            self.start += line.len();
            self.line += 1;
            (self.line - 1, line)
        }))
    }

    /// Passes the pending lines, and all later ones, through `rewrite`. It must keep their number.
    pub fn rewrite_lines(&mut self, rewrite: impl Fn(&str) -> String + 'static) {
        (self.lines, self.start) = (rewrite(self.pending()), 0);
        self.rewrite = Some(Box::new(rewrite));
    }

    /// Adds at least one line, if any is left. It reads as much again as is pending, so that
    /// parsing a long record anew each time costs no more than twice as much in all.
    pub fn fill(&mut self) -> Result<(), Fault> {
        self.lines.drain(..self.start);
        self.start = 0;
        let bytes = self.whole_lines()?;
        let text = String::from_utf8(bytes).map(with_line_feeds).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let before = with_line_feeds(String::from_utf8_lossy(valid).into_owned());
            Fault::at(
                self.line + line_ends(&self.lines) + line_ends(&before),
                "the text is not UTF-8; name its encoding, as in --encoding windows-1252",
            )
        })?;
        self.lines += &self.rewrite.iter().fold(text, |text, rewrite| rewrite(&text));
        Ok(())
    }

    fn whole_lines(&mut self) -> Result<Vec<u8>, Fault> {
        let mut bytes = std::mem::take(&mut self.partial);
        while let Some(reader) = &mut self.reader {
            let wanted = CHUNK_BYTES.max(self.lines.len()).max(bytes.len());
            let wanted = wanted.min(MAX_LINE_BYTES.saturating_sub(bytes.len()).max(1));
            if reader.take(wanted as u64).read_to_end(&mut bytes)? < wanted {
                self.reader = None;
                break;
            }
            // The last byte is left for later, because it may be the first half of CRLF.
            if let Some(end) = memchr::memrchr2(b'\n', b'\r', &bytes[..bytes.len() - 1]) {
                let length = if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
                self.partial = bytes.split_off(end + length);
                break;
            }
            if bytes.len() >= MAX_LINE_BYTES {
                let cause = format!("the line is longer than {} MiB", MAX_LINE_BYTES >> 20);
                return Err(Fault::at(self.line + line_ends(&self.lines), cause));
            }
        }
        Ok(bytes)
    }
}

fn line_ends(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}

fn with_line_feeds(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}
