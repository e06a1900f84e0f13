//! How files are divided among partitions.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::lines::LONGEST_LINE;
use super::{Compression, Decoding, Input, InputFile, TextReader};
use crate::Result;
use crate::error::IoContext;

const LARGEST_SPLIT: u64 = 32 << 20;
/// The bytes that are worth a task of their own.
const WORTH_A_TASK: u64 = 4 << 20;
/// With a few tasks for each core, a slow one holds up less, and tables fit the processor's cache.
/// On a cluster a task costs milliseconds, which is more than that gains.
const ROUNDS: u64 = 4;
/// About how much text shrinks when it is compressed.
const COMPRESSION_RATIO: u64 = 4;

/// The files of one input, and the number of partitions to aim for.
pub(crate) struct Splitter {
    files: Vec<InputFile>,
    bytes: u64,
    partitions: u64,
    /// What the data calls for after a shuffle, even if the files cannot be split.
    pub reducers: usize,
}

/// The bytes `start..end` of a file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Split {
    pub file: InputFile,
    pub start: u64,
    pub end: u64,
}

impl Splitter {
    /// Small inputs aim for Spark's two partitions, and large ones for full rounds of all cores.
    pub fn new(files: Vec<InputFile>, input: &Input, cores: usize, is_cluster: bool) -> Self {
        let (cores, rounds) = (cores as u64, if is_cluster { 1 } else { ROUNDS });
        let aim = |bytes: u64| match bytes / WORTH_A_TASK {
            tasks if tasks < cores => tasks.max(cores.min(2)),
            tasks => cores * (tasks / cores).min(rounds).max(bytes.div_ceil(LARGEST_SPLIT * cores)),
        };
        let is_compressed = |file: &InputFile| matches!(Compression::of(file.path()), Ok(Some(_)));
        let ratio = |file| if is_compressed(file) { COMPRESSION_RATIO } else { 1 };
        let unpacked: u64 = files.iter().map(|file| file.length * ratio(file)).sum();
        let bytes = files.iter().map(|file| file.length).sum();
        Self {
            partitions: input
                .min_partitions
                .map_or_else(|| aim(bytes), |asked| asked.max(1) as u64),
            reducers: if unpacked < 2 * WORTH_A_TASK { 1 } else { aim(unpacked) as usize },
            files,
            bytes,
        }
    }

    /// Cuts files at multiples of `unit` by Spark's rule. Compressed files stay whole.
    pub fn cut(&self, unit: u64) -> Result<Vec<Split>> {
        let size = (self.bytes / self.partitions).clamp(1, LARGEST_SPLIT).next_multiple_of(unit);
        let mut splits = Vec::new();
        for file in self.files.iter().filter(|file| file.length > 0) {
            let (mut start, can_split) = (0, Compression::of(file.path())?.is_none());
            // The last split may be a tenth larger, to spare a tiny one.
            while can_split && (file.length - start) * 10 > size * 11 {
                splits.push(Split { file: file.clone(), start, end: start + size });
                start += size;
            }
            splits.push(Split { file: file.clone(), start, end: file.length });
        }
        Ok(splits)
    }

    /// Packs whole files together, in their order.
    pub fn pack(&self) -> Vec<Vec<InputFile>> {
        let size = self.bytes.div_ceil(self.partitions).clamp(1, LARGEST_SPLIT);
        let (mut packs, mut filled) = (Vec::<Vec<_>>::new(), size);
        for file in &self.files {
            if filled >= size {
                packs.push(Vec::new());
                filled = 0;
            }
            packs.last_mut().expect("a pack is open").push(file.clone());
            filled += file.length;
        }
        packs
    }
}

impl Split {
    fn is_whole(&self) -> bool {
        self.start == 0 && self.end == self.file.length
    }

    /// The bytes of this split. A compressed file's are those that it holds.
    pub fn open(&self) -> Result<Box<dyn Read>> {
        if self.is_whole() {
            return self.file.open();
        }
        self.file.section(self.start..self.end).doing("read", self.file.path())
    }

    /// The text of the lines that belong to this split: those that begin after its start and no
    /// later than its end. The first split has the first line too.
    pub fn open_lines(&self, mut decoding: Decoding) -> Result<TextReader> {
        let path = self.file.path();
        if self.is_whole() {
            return Ok(TextReader::new(self.file.open()?, path.into(), 0, decoding));
        }
        let (start, end) = self.line_bounds(&mut decoding).doing("read", path)?;
        let bytes = self.file.section(start..end).doing("read", path)?;
        Ok(TextReader::new(bytes, path.into(), start, decoding))
    }

    fn line_bounds(&self, decoding: &mut Decoding) -> io::Result<(u64, u64)> {
        let (file, mut head) = (&self.file, Vec::new());
        file.section(0..file.length.min(3))?.read_to_end(&mut head)?;
        decoding.encoding =
            Encoding::for_bom(&head).map_or(decoding.encoding, |(marked, _)| marked);
        if !decoding.encoding.is_ascii_compatible() {
            // Line endings cannot be told from the bytes alone, so the first split reads them all.
            return Ok((0, if self.start == 0 { self.file.length } else { 0 }));
        }
        let start = if self.start == 0 { Some(0) } else { next_line(file, self.start, self.end)? };
        let Some(start) = start else { return Ok((self.end, self.end)) };
        // A line that goes on past this is too long, which reading it will show.
        let limit = file.length.min(self.end + 2 * LONGEST_LINE as u64);
        Ok((start, next_line(file, self.end, limit)?.unwrap_or(limit)))
    }
}

/// Where the line begins that follows the first line ending in `from..limit`.
fn next_line(file: &InputFile, from: u64, limit: u64) -> io::Result<Option<u64>> {
    let mut bytes = BufReader::new(file.section(from..file.length)?);
    let mut at = from;
    while at < limit {
        let chunk = bytes.fill_buf()?;
        let (found, length) = (memchr::memchr2(b'\n', b'\r', chunk), chunk.len());
        match found {
            Some(index) if at + (index as u64) < limit => {
                let is_cr = chunk[index] == b'\r';
                bytes.consume(index + 1);
                let is_crlf = is_cr && bytes.fill_buf()?.starts_with(b"\n");
                return Ok(Some(at + index as u64 + 1 + u64::from(is_crlf)));
            }
            _ if length == 0 => break,
            _ => bytes.consume(length),
        }
        at += length as u64;
    }
    Ok(None)
}
