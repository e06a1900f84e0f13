//! Text files: a row for each line, or for each file.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};

use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::lines::LONGEST_LINE;
use super::{
    Decoding, FileSplit, InputFiles, InputFormat, LineEndings, OutputFormat, PartFile, Records,
    TextReader, check_whole, lines,
};
use crate::store::InputFile;
use crate::{BoxError, Conf, Result, Rows, Text};

/// A row for each line. A split has the lines that begin after its start and no later than its
/// end, and the first split has the first line too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TextFormat(Decoding);

impl InputFormat for TextFormat {
    type Row = Text;
    const NAME: &str = "TextFileRDD";

    fn configure(&mut self, conf: &Conf) -> Result<(), BoxError> {
        let delimiter = ["spark.hadoop.textinputformat.record.delimiter"];
        conf.refuse(&delimiter, |_| false, "read whole files and split them yourself")?;
        let longest = [
            "spark.hadoop.mapreduce.input.linerecordreader.line.maxlength",
            "spark.hadoop.mapred.linerecordreader.maxlength",
        ];
        conf.refuse(
            &longest,
            |length| length == i32::MAX.to_string(),
            "filter the lines by their length",
        )?;
        self.0 = Decoding::of(conf)?;
        Ok(())
    }

    fn split_unit(&self) -> Option<u64> {
        Some(1)
    }

    fn read(&self, split: FileSplit) -> Result<Records<Text>, BoxError> {
        let path = split.file().path().into();
        let mut decoding = self.0;
        let reader = if split.is_whole() {
            TextReader::new(split.open()?, path, 0, decoding)
        } else {
            let (start, end) = line_bounds(&split, &mut decoding)?;
            TextReader::new(Box::new(split.file().open_range(start..end)), path, start, decoding)
        };
        Ok(Records(lines(reader, LineEndings::Any)))
    }
}

impl<T: Display + 'static> OutputFormat<T> for TextFormat {
    fn write(&self, rows: Rows<T>, file: &mut PartFile) -> Result<(), BoxError> {
        Ok(rows.into_stream().for_each_batch(|mut rows| {
            rows.try_for_each(|row| writeln!(file, "{row}")).map_err(crate::Error::user)
        })?)
    }
}

/// Where the lines of `split` begin and end. A byte-order mark changes `decoding`.
fn line_bounds(split: &FileSplit, decoding: &mut Decoding) -> io::Result<(u64, u64)> {
    let file = split.file();
    let range = split.range();
    let mut head = Vec::new();
    file.open_range(0..3).read_to_end(&mut head)?;
    decoding.encoding = Encoding::for_bom(&head).map_or(decoding.encoding, |(marked, _)| marked);
    if !decoding.encoding.is_ascii_compatible() {
        // Line endings cannot be told from the bytes alone, so the first split reads them all.
        return Ok((0, if range.start == 0 { file.length() } else { 0 }));
    }
    let start = if range.start == 0 { Some(0) } else { next_line(file, range.start, range.end)? };
    let Some(start) = start else { return Ok((range.end, range.end)) };
    // A line that goes on past this is too long, which reading it will show.
    let limit = file.length().min(range.end + 2 * LONGEST_LINE as u64);
    Ok((start, next_line(file, range.end, limit)?.unwrap_or(limit)))
}

/// Where the line begins that follows the first line ending in `from..limit`.
fn next_line(file: &InputFile, from: u64, limit: u64) -> io::Result<Option<u64>> {
    let mut bytes = BufReader::new(file.open_range(from..file.length()));
    let mut at = from;
    while at < limit {
        let chunk = bytes.fill_buf()?;
        let length = chunk.len();
        match memchr::memchr2(b'\n', b'\r', chunk) {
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

/// A row for each file: its URL and its whole text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WholeTextFormat(Decoding);

impl InputFormat for WholeTextFormat {
    type Row = (Text, Text);
    const NAME: &str = "WholeTextFileRDD";
    const SKIPS_SUB_FOLDERS: bool = true;

    fn configure(&mut self, conf: &Conf) -> Result<(), BoxError> {
        self.0 = Decoding::of(conf)?;
        Ok(())
    }

    fn partitions(&self, input: &InputFiles) -> Result<Vec<Vec<FileSplit>>, BoxError> {
        Ok(input.pack())
    }

    fn read(&self, split: FileSplit) -> Result<Records<(Text, Text)>, BoxError> {
        let file = split.file();
        check_whole(file.path(), file.length())?;
        let text = TextReader::new(split.open()?, file.path().into(), 0, self.0).read_all()?;
        Ok(Records::one((file.uri().into(), text.into())))
    }
}
