//! Adds a file format, FASTA. Reads the DNA in INPUT, and saves the sequences that are rich in G and C.
//!
//! A record is a line that begins with `>` and names it, and then the lines of its sequence. The
//! format only parses and prints. vonk lists and cuts the files, decompresses, measures and commits.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};

use serde::{Deserialize, Serialize};
use vonk::{
    BoxError, Conf, Context, FileSplit, InputFormat, OutputFormat, PartFile, Records, Rows,
};

struct Sequence {
    name: String,
    bases: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Fasta;

impl InputFormat for Fasta {
    type Row = Sequence;
    const NAME: &str = "FastaRDD";

    fn split_unit(&self) -> Option<u64> {
        Some(1)
    }

    /// A split has the records that begin in it, and reads past its end to finish the last.
    fn read(&self, split: FileSplit) -> Result<Records<Sequence>, BoxError> {
        let range = split.range();
        let mut parser = if split.is_whole() {
            Parser::new(split.open()?, 0, u64::MAX)
        } else {
            let mut file = split.file().open();
            // The byte before the split shows whether the split begins a line.
            let position = file.seek(SeekFrom::Start(range.start.saturating_sub(1)))?;
            Parser::new(Box::new(file), position, range.end)
        };
        if range.start > 0 {
            parser.position += parser.reader.skip_until(b'\n')? as u64;
        }
        let skipped = parser.read_bases()?;
        if range.start == 0 && !skipped.is_empty() {
            return Err("FASTA begins with a line like `>name`".into());
        }
        Ok(Records::new(std::iter::from_fn(move || parser.read_sequence().transpose())))
    }
}

impl OutputFormat<Sequence> for Fasta {
    const EXTENSION: &str = ".fasta";

    fn write(&self, rows: Rows<Sequence>, file: &mut PartFile) -> Result<(), BoxError> {
        for Sequence { name, bases } in rows {
            writeln!(file, ">{name}\n{bases}")?;
        }
        Ok(())
    }
}

struct Parser {
    reader: BufReader<Box<dyn Read>>,
    position: u64,
    /// A record that begins here or later belongs to the next split.
    end: u64,
}

impl Parser {
    fn new(bytes: Box<dyn Read>, position: u64, end: u64) -> Self {
        Self { reader: BufReader::new(bytes), position, end }
    }

    fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.position += self.reader.read_line(&mut line)? as u64;
        if line.trim_end().contains('\r') {
            return Err(io::Error::other("its lines end in CR alone; convert them to LF"));
        }
        Ok(line.trim_end().into())
    }

    /// The lines before the next record, joined.
    fn read_bases(&mut self) -> io::Result<String> {
        let mut bases = String::new();
        while self.reader.fill_buf()?.first().is_some_and(|first| *first != b'>') {
            bases += &self.read_line()?;
        }
        Ok(bases)
    }

    fn read_sequence(&mut self) -> io::Result<Option<Sequence>> {
        if self.position >= self.end || self.reader.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let name = self.read_line()?.split_off(1);
        Ok(Some(Sequence { name, bases: self.read_bases()? }))
    }
}

fn main() -> vonk::Result<()> {
    vonk::init();
    let Ok([input, output]) = <[_; 2]>::try_from(Vec::from_iter(std::env::args_os().skip(1)))
    else {
        eprintln!("usage: fasta INPUT OUTPUT");
        std::process::exit(2);
    };

    let sc = Context::new(Conf::new().app_name("Fasta"))?;
    sc.read_files(Fasta, input)
        .filter(|Sequence { bases, .. }| 2 * bases.matches(['G', 'C']).count() > bases.len())
        .save_as(Fasta, output)
}
