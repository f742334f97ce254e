//! Opens a file, decompresses it, and detects binary formats by their first bytes.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;

use crate::binary::{Tensor, idx, npy};
use crate::error::{Fault, Result};
use crate::text::Text;

/// The first bytes of common formats that are not supported, with advice for each.
const UNSUPPORTED: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "a zip archive, such as .xlsx or .npz; save it as CSV or .npy"),
    (b"\xD0\xCF\x11\xE0", "an Excel workbook; save it as CSV"),
    (b"ARROW1\0", "an Arrow or Feather file; save it as Parquet"),
    (b"BZh91AY", "compressed with bzip2; unpack it first"),
    (b"\xFD7zXZ", "compressed with xz; unpack it first"),
    (b"\x28\xB5\x2F\xFD", "compressed with zstd; unpack it first"),
];

pub enum Source {
    Array(Tensor),
    Parquet(ParquetSource),
    Text(Text),
}

pub enum ParquetSource {
    File(File),
    /// A folder whose files are the parts of one table.
    Folder(PathBuf),
}

impl Source {
    /// Also returns a handle that shares the file's position, unless it is a pipe, a device or a folder.
    pub fn open(
        path: &Path,
        encoding: Option<&'static Encoding>,
    ) -> Result<(Self, Option<File>), Fault> {
        if path.is_dir() {
            return Ok((Self::Parquet(ParquetSource::Folder(path.to_owned())), None));
        }
        let file = File::open(path)?;
        let handle = file.metadata()?.is_file().then(|| file.try_clone()).transpose()?;
        let input = if handle.is_some() { Input::File(file) } else { Input::Pipe(Box::new(file)) };
        let (mut start, mut input) = input.peek()?;
        if start.starts_with(b"\x1F\x8B") {
            (start, input) = Input::Pipe(Box::new(MultiGzDecoder::new(input))).peek()?;
        }
        if let Some((_, what)) = UNSUPPORTED.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(Fault::new(format!("it is {what}")));
        }
        let source = match start[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Array(npy::open(&start, input)?),
            [0, 0, ..] => Self::Array(idx::open(input)?),
            // The fifth byte starts a page header. It rules out a CSV column that is named PAR1.
            [b'P', b'A', b'R', b'1', 0x15, ..] => {
                Self::Parquet(ParquetSource::File(input.into_file()?))
            }
            _ => Self::Text(Text::open(input, encoding)?),
        };
        Ok((source, handle))
    }
}

/// A seekable file, or a stream that can be read only once.
pub enum Input {
    File(File),
    Pipe(Box<dyn Read>),
}

impl Input {
    /// Returns the first few bytes without consuming them.
    fn peek(mut self) -> io::Result<(Vec<u8>, Self)> {
        let mut start = Vec::new();
        self.by_ref().take(12).read_to_end(&mut start)?;
        match &mut self {
            Self::File(file) => file.seek_relative(-(start.len() as i64))?,
            Self::Pipe(_) => self = Self::Pipe(Box::new(Cursor::new(start.clone()).chain(self))),
        }
        Ok((start, self))
    }

    /// The bytes that are left, if that can be known.
    pub fn length(&mut self) -> io::Result<Option<u64>> {
        let Self::File(file) = self else { return Ok(None) };
        Ok(Some(file.metadata()?.len().saturating_sub(file.stream_position()?)))
    }

    /// The file, or a temporary one with what is left of the pipe.
    pub fn into_file(self) -> io::Result<File> {
        match self {
            Self::File(file) => Ok(file),
            Self::Pipe(mut pipe) => {
                let mut file = tempfile::tempfile()?;
                io::copy(&mut pipe, &mut file)?;
                file.rewind().map(|()| file)
            }
        }
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Pipe(pipe) => pipe.read(buffer),
        }
    }
}
