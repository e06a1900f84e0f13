//! Compressed files, which are known by their endings.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::ZlibDecoder;
use serde::{Deserialize, Serialize};

use crate::store::{AttemptWriter, TaskCommit};
use crate::{Error, Result};

/// Archives, and other compressions. Read as they are, some would pass as text.
const UNSUPPORTED: [&str; 15] = [
    "7z", "lz4", "lzf", "lzma", "lzo", "rar", "snappy", "tar", "tbz", "tbz2", "tgz", "txz", "tzst",
    "xz", "zip",
];

/// How output files are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Compression {
    /// Files that end in `.gz`.
    Gzip,
    /// Files that end in `.bz2`.
    Bzip2,
    /// Files that end in `.zst`.
    Zstd,
    /// Files that end in `.deflate`, in zlib's format.
    Deflate,
}

impl Compression {
    pub(super) fn of(path: &Path) -> Result<Option<Self>> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let (stem, ending) = name.rsplit_once('.').unwrap_or_default();
        let refuse = |ending: &str| {
            let problem = format!(".{ending} is not supported; gzip, bzip2, zstd and deflate are");
            Err(Error::io("decompress", path, problem))
        };
        let compression = match ending {
            "gz" | "gzip" => Self::Gzip,
            "bz2" => Self::Bzip2,
            "zst" | "zstd" => Self::Zstd,
            "deflate" => Self::Deflate,
            _ if UNSUPPORTED.contains(&ending) => return refuse(ending),
            _ => return Ok(None),
        };
        if stem.ends_with(".tar") {
            refuse(&format!("tar.{ending}"))
        } else {
            Ok(Some(compression))
        }
    }

    pub(super) fn ending(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::Deflate => ".deflate",
        }
    }

    pub(super) fn reader(self, file: impl Read + 'static) -> io::Result<Box<dyn Read>> {
        let file = BufReader::with_capacity(64 << 10, file);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
            Self::Deflate => Box::new(ZlibStreams(Some(ZlibDecoder::new(file)))),
        })
    }

    pub(super) fn writer(self, file: Box<dyn AttemptWriter>) -> io::Result<Box<dyn AttemptWriter>> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::write::GzEncoder::new(file, Default::default())),
            Self::Bzip2 => Box::new(bzip2::write::BzEncoder::new(file, Default::default())),
            Self::Deflate => Box::new(flate2::write::ZlibEncoder::new(file, Default::default())),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Box::new(encoder)
            }
        })
    }
}

/// Reads one zlib stream after another, as Hadoop does. `flate2` offers that only for gzip.
struct ZlibStreams<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let count = stream.read(buffer)?;
            if count > 0 || buffer.is_empty() || stream.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self.0.take().map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

macro_rules! finish {
    ($($encoder:ty),*) => {$(
        impl AttemptWriter for $encoder {
            fn finish(self: Box<Self>) -> io::Result<TaskCommit> {
                <$encoder>::finish(*self)?.finish()
            }
        }
    )*};
}

finish!(
    flate2::write::GzEncoder<Box<dyn AttemptWriter>>,
    flate2::write::ZlibEncoder<Box<dyn AttemptWriter>>,
    bzip2::write::BzEncoder<Box<dyn AttemptWriter>>,
    zstd::Encoder<'static, Box<dyn AttemptWriter>>
);
