//! Compressed files, which are known by their endings.

use std::io::{self, BufReader, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::output::{Finish, Stored};
use crate::{Error, Result};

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
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(Some(match ending.as_str() {
            "gz" | "gzip" => Self::Gzip,
            "bz2" => Self::Bzip2,
            "zst" | "zstd" => Self::Zstd,
            "deflate" => Self::Deflate,
            "xz" | "lz4" | "lzo" | "snappy" | "zip" | "7z" | "tgz" => {
                let problem =
                    format!(".{ending} is not supported; gzip, bzip2, zstd and deflate are");
                return Err(Error::io("decompress", path, problem));
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn ending(self) -> &'static str {
        match self {
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Zstd => ".zst",
            Self::Deflate => ".deflate",
        }
    }

    pub(super) fn reader(self, file: Box<dyn Read>) -> io::Result<Box<dyn Read>> {
        let file = BufReader::with_capacity(64 << 10, file);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
            Self::Deflate => Box::new(flate2::bufread::ZlibDecoder::new(file)),
        })
    }

    pub(super) fn writer(self, file: Box<dyn Finish>) -> io::Result<Box<dyn Finish>> {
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

macro_rules! finish {
    ($($encoder:ty),*) => {$(
        impl Finish for $encoder {
            fn finish(self: Box<Self>) -> io::Result<Stored> {
                <$encoder>::finish(*self)?.finish()
            }
        }
    )*};
}

finish!(
    flate2::write::GzEncoder<Box<dyn Finish>>,
    flate2::write::ZlibEncoder<Box<dyn Finish>>,
    bzip2::write::BzEncoder<Box<dyn Finish>>,
    zstd::Encoder<'static, Box<dyn Finish>>
);
