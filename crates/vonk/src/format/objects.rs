//! Object files, which checkpoints use too.
//!
//! A file is the magic bytes, a version byte, and frames. A frame is a length (8 bytes) and a CRC-32
//! (4 bytes), both little-endian, and then one block of the codec. An empty frame ends the file.

use std::io::{self, BufReader, Read, Write};
use std::marker::PhantomData;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{FileSplit, InputFormat, OutputFormat, PartFile, Records};
use crate::codec::Encoder;
use crate::storage::BLOCK;
use crate::stream::Stream;
use crate::{BoxError, Data, Error, Result, Rows};

const MAGIC: &[u8; 7] = b"VONKOBJ";
const VERSION: u8 = 1;

/// Rows of type `T`, in vonk's own codec.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ObjectFormat<T>(pub PhantomData<fn() -> T>);

impl<T: Data> OutputFormat<T> for ObjectFormat<T> {
    fn write(&self, rows: Rows<T>, file: &mut PartFile) -> Result<(), BoxError> {
        file.write_all(MAGIC)?;
        file.write_all(&[VERSION])?;
        let mut encoder =
            Encoder::new(BLOCK, |block| write_frame(file, block).map_err(Error::user));
        rows.into_stream().for_each(|row| encoder.push(&row))?;
        encoder.flush()?;
        drop(encoder);
        Ok(write_frame(file, &[])?)
    }
}

fn write_frame(file: &mut PartFile, block: &[u8]) -> io::Result<()> {
    file.write_all(&(block.len() as u64).to_le_bytes())?;
    file.write_all(&crc32fast::hash(block).to_le_bytes())?;
    file.write_all(block)
}

impl<T: Data> InputFormat for ObjectFormat<T> {
    type Row = T;
    const NAME: &str = "ObjectFileRDD";

    fn read(&self, split: FileSplit) -> Result<Records<T>, BoxError> {
        let mut source = BufReader::new(split.open()?);
        let mut header = Vec::new();
        source.by_ref().take(MAGIC.len() as u64 + 1).read_to_end(&mut header)?;
        match header.strip_prefix(MAGIC) {
            Some([VERSION]) => {}
            Some([version]) => {
                return Err(
                    format!("it has format version {version}, which needs a newer vonk").into()
                );
            }
            _ => return Err("it is not an object file that vonk wrote".into()),
        }
        let frames =
            std::iter::from_fn(move || read_frame(&mut source).map_err(Error::user).transpose());
        Ok(Records(Stream::decode(Box::new(frames.fuse()))))
    }
}

fn read_frame(source: &mut impl Read) -> io::Result<Option<Bytes>> {
    let damaged = || io::Error::other("it is cut short or damaged");
    let mut length = [0; 8];
    let mut checksum = [0; 4];
    let read = source.read_exact(&mut length).and_then(|()| source.read_exact(&mut checksum));
    read.map_err(
        |error| if error.kind() == io::ErrorKind::UnexpectedEof { damaged() } else { error },
    )?;
    let mut block = Vec::new();
    let length = u64::from_le_bytes(length);
    // After the last frame, one more byte is asked for, to see that there is none.
    source.take(length.max(1)).read_to_end(&mut block)?;
    if block.len() as u64 != length || crc32fast::hash(&block) != u32::from_le_bytes(checksum) {
        return Err(damaged());
    }
    Ok((length > 0).then(|| block.into()))
}
