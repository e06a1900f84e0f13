//! Text to lines.

use super::TextReader;
use crate::stream::Stream;
use crate::{Error, Result, Text};

/// A longer line means a file that has none, which must not take all memory.
pub(super) const LONGEST_LINE: usize = 256 << 20;

/// What ends a line.
#[derive(Clone, Copy)]
pub(crate) enum LineEndings {
    /// LF, CRLF and a lone CR, as in files.
    Any,
    /// LF alone, as between the rows of a pipe.
    Lf,
}

pub(crate) fn lines(reader: TextReader, endings: LineEndings) -> Stream<Text> {
    let other_ending = match endings {
        LineEndings::Any => b'\r',
        LineEndings::Lf => b'\n',
    };
    let mut lines = Lines { reader, other_ending, text: String::new(), line_start: 0, searched: 0 };
    Stream::new(move |batch, want| lines.fill(batch, want))
}

struct Lines {
    reader: TextReader,
    /// The byte that is searched for beside LF.
    other_ending: u8,
    text: String,
    line_start: usize,
    /// There is no line ending between `line_start` and here.
    searched: usize,
}

impl Lines {
    fn fill(&mut self, batch: &mut Vec<Text>, want: usize) -> Result<()> {
        loop {
            self.take_whole_lines(batch, want);
            if !batch.is_empty() {
                return Ok(());
            }
            let unfinished = &self.text[self.line_start..];
            if self.reader.has_ended {
                batch.extend((!unfinished.is_empty()).then(|| unfinished.into()));
                (self.text, self.line_start, self.searched) = (String::new(), 0, 0);
                return Ok(());
            }
            if unfinished.len() > LONGEST_LINE {
                return Err(Error::io("read", &self.reader.path, "a line is longer than 256 MiB"));
            }
            self.text.drain(..self.line_start);
            (self.searched, self.line_start) = (self.searched - self.line_start, 0);
            self.reader.read_more(&mut self.text)?;
        }
    }

    fn take_whole_lines(&mut self, batch: &mut Vec<Text>, want: usize) {
        let bytes = self.text.as_bytes();
        let from = self.searched;
        for end in
            memchr::memchr2_iter(b'\n', self.other_ending, &bytes[from..]).map(|at| from + at)
        {
            let ending = match bytes[end..] {
                _ if end < self.line_start => continue,
                [b'\r', b'\n', ..] => 2,
                // An LF may follow in the next chunk.
                [b'\r'] if !self.reader.has_ended => return self.searched = end,
                _ => 1,
            };
            batch.push(self.text[self.line_start..end].into());
            self.line_start = end + ending;
            if batch.len() == want {
                return self.searched = self.line_start;
            }
        }
        self.searched = bytes.len();
    }
}
