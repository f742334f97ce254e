//! Opens a file, unzips it, and tells binary formats from text by their first bytes.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::binary::{Tensor, idx, npy};
use crate::error::{Fault, Result};

/// Formats that people hand over by mistake, and what to do about each.
const UNSUPPORTED: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a zip archive, such as .xlsx or .npz; save it as CSV or .npy"),
    (b"\xD0\xCF\x11\xE0", "an Excel workbook; save it as CSV"),
    (b"PAR1\x15", "a Parquet file; save it as CSV"),
    (b"BZh91AY", "compressed with bzip2; unpack it first"),
    (b"\xFD7zXZ", "compressed with xz; unpack it first"),
];

pub enum Source {
    Binary(Tensor),
    /// Every line end is `\n`, so the text holds no `\r`.
    Text(String),
}

impl Source {
    pub fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<Self, Fault> {
        let (mut start, mut bytes) = peek(File::open(path)?)?;
        if start.starts_with(b"\x1F\x8B") {
            (start, bytes) = peek(MultiGzDecoder::new(bytes))?;
        }
        if let Some((_, what)) = UNSUPPORTED.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(Fault::new(format!("it is {what}")));
        }
        match start[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => npy::read(&start, bytes).map(Self::Binary),
            [0, 0, ..] => idx::read(bytes).map(Self::Binary),
            _ => text(bytes, encoding).map(Self::Text),
        }
    }
}

/// The first few bytes, and a reader that still has them. It never seeks, so pipes work.
fn peek(mut reader: impl Read + 'static) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut start = Vec::new();
    reader.by_ref().take(12).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(reader))))
}

fn text(reader: impl Read, encoding: Option<&'static Encoding>) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    // Passing UTF-8 through keeps bad bytes, which would otherwise be replaced in silence.
    DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .utf8_passthru(encoding.is_none())
        .bom_override(true)
        .strip_bom(true)
        .build(reader)
        .read_to_end(&mut bytes)?;
    String::from_utf8(bytes).map(with_line_feeds).map_err(|error| {
        let before = String::from_utf8_lossy(&error.as_bytes()[..error.utf8_error().valid_up_to()]);
        Fault::at(
            with_line_feeds(before.into_owned()).split('\n').count(),
            "the text is not UTF-8; name its encoding, as in --encoding windows-1252",
        )
    })
}

fn with_line_feeds(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}
