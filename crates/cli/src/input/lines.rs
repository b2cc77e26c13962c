//! Reads a log of any size, a line at a time.

use std::{
    borrow::Cow,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::output;

/// An audit event holds an object twice, and the API server takes none over 3 MiB.
const MAX_LINE: usize = 8 << 20;
/// How many bytes are read between two reports of progress.
const PROGRESS_STEP: usize = 16 << 20;

pub struct Lines {
    name: String,
    reader: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    bytes: usize,
}

impl Lines {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let source: Box<dyn Read> = match name.as_str() {
            "-" => Box::new(std::io::stdin()),
            _ => Box::new(File::open(path).context(name.clone())?),
        };
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(source);
        Ok(Self {
            name,
            reader: BufReader::with_capacity(64 << 10, Box::new(decoded)),
            line: Vec::new(),
            bytes: 0,
        })
    }

    /// The next line that is not blank. One that is too long comes cut short.
    pub fn next(&mut self) -> Result<Option<Cow<'_, str>>> {
        loop {
            self.line.clear();
            let length = self.read_line().context(self.name.clone())?;
            if (self.bytes + length) / PROGRESS_STEP > self.bytes / PROGRESS_STEP {
                output::progress(&format!("{} MiB read", (self.bytes + length) >> 20));
            }
            self.bytes += length;
            if length == 0 {
                output::progress("");
                return Ok(None);
            }
            if !self.line.trim_ascii().is_empty() {
                return Ok(Some(String::from_utf8_lossy(self.line.trim_ascii())));
            }
        }
    }

    fn read_line(&mut self) -> std::io::Result<usize> {
        let length = self
            .reader
            .by_ref()
            .take(MAX_LINE as u64)
            .read_until(b'\n', &mut self.line)?;
        if self.line.ends_with(b"\n") {
            return Ok(length);
        }
        Ok(length + self.reader.skip_until(b'\n')?)
    }
}
