//! Bytes to text.

use std::io::Read;
use std::path::PathBuf;

use encoding_rs::{DecoderResult, Encoding};
use serde::{Deserialize, Serialize};

use super::check_whole;
use crate::error::{IoContext, shown};
use crate::{Conf, Error, Result};

const CHUNK: usize = 64 << 10;
/// Its first half is the mark of UTF-16, so it would pass as text full of NULs.
const UTF_32_MARK: &[u8] = b"\xff\xfe\0\0";

/// The encoding of files without a byte-order mark, and what to do with bytes that are not in it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Decoding {
    pub(super) encoding: &'static Encoding,
    replaces: bool,
}

impl Default for Decoding {
    fn default() -> Self {
        Self { encoding: encoding_rs::UTF_8, replaces: false }
    }
}

impl Decoding {
    /// What the settings choose.
    pub fn of(conf: &Conf) -> Result<Self> {
        let bad = |key: &str, problem| Error::Setting { key: key.into(), problem };
        let mut decoding = Self::default();
        if let Some(label) = conf.get("vonk.text.encoding") {
            // Python's names differ a little from those of the web's standard.
            let python = label.to_lowercase().replace('_', "-");
            let web = match python.as_str() {
                "utf-8-sig" => "utf-8",
                "cp932" => "shift_jis",
                "cp936" => "gbk",
                "cp949" => "euc-kr",
                "cp950" => "big5",
                other => other,
            };
            let spellings = [web.into(), label.into(), python.replace('-', "")];
            let found = spellings
                .iter()
                .find_map(|s: &String| Encoding::for_label_no_replacement(s.as_bytes()));
            let problem =
                format!("{label:?} is not a known encoding, such as utf-8, gbk or windows-1252");
            decoding.encoding = found.ok_or_else(|| bad("vonk.text.encoding", problem))?;
        }
        decoding.replaces = match conf.get("vonk.text.errors") {
            None | Some("strict") => false,
            Some("replace") => true,
            Some(other) => {
                return Err(bad("vonk.text.errors", format!("{other:?} is not strict or replace")));
            }
        };
        Ok(decoding)
    }
}

/// Decodes a source a chunk at a time.
pub(crate) struct TextReader {
    source: Box<dyn Read>,
    pub(super) path: PathBuf,
    decoder: encoding_rs::Decoder,
    replaces: bool,
    /// Of the next byte, in the file or, if that is compressed, in what it holds.
    offset: u64,
    chunk: Vec<u8>,
    pub(super) has_ended: bool,
}

impl TextReader {
    /// `source` begins at `offset` of the file. At 0, a byte-order mark decides the encoding.
    pub fn new(source: Box<dyn Read>, path: PathBuf, offset: u64, decoding: Decoding) -> Self {
        let Decoding { encoding, replaces } = decoding;
        let decoder = match offset {
            0 => encoding.new_decoder(),
            _ => encoding.new_decoder_without_bom_handling(),
        };
        Self {
            source,
            path,
            decoder,
            replaces,
            offset,
            chunk: Vec::with_capacity(CHUNK),
            has_ended: false,
        }
    }

    /// For what a program gives back of the rows that it was sent: UTF-8, in which a mark is text.
    pub fn of_program(source: Box<dyn Read>, name: PathBuf, decoding: Decoding) -> Self {
        let decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        Self { decoder, ..Self::new(source, name, 0, decoding) }
    }

    /// Appends the text of the next chunk.
    pub fn read_more(&mut self, text: &mut String) -> Result<()> {
        self.chunk.clear();
        let read = self.source.by_ref().take(CHUNK as u64).read_to_end(&mut self.chunk);
        self.has_ended = read.doing("read", &self.path)? < CHUNK;
        if self.offset == 0 && self.chunk.starts_with(UTF_32_MARK) {
            return Err(Error::io(
                "decode",
                &self.path,
                "UTF-32 is not supported; save it as UTF-8",
            ));
        }

        // The decoder touches every spare page of its output, so it gets a buffer of its own.
        let room = self.decoder.max_utf8_buffer_length(self.chunk.len()).expect("a chunk is small");
        let mut decoded = String::with_capacity(room);
        if self.replaces {
            let _ = self.decoder.decode_to_string(&self.chunk, &mut decoded, self.has_ended);
        } else if let (DecoderResult::Malformed(bad, after), read) = self
            .decoder
            .decode_to_string_without_replacement(&self.chunk, &mut decoded, self.has_ended)
        {
            let offset = self.offset + read as u64 - u64::from(bad + after);
            let encoding = self.decoder.encoding().name().into();
            return Err(Error::Encoding { path: shown(&self.path), offset, encoding });
        }
        self.offset += self.chunk.len() as u64;
        text.push_str(&decoded);
        Ok(())
    }

    pub fn read_all(mut self) -> Result<String> {
        let mut text = String::new();
        while !self.has_ended {
            self.read_more(&mut text)?;
            check_whole(&self.path, self.offset)?;
        }
        Ok(text)
    }
}
