//! Object files, which checkpoints use too.
//!
//! A file is the magic bytes, a version byte, and frames. A frame is a length (8 bytes) and a CRC-32
//! (4 bytes), both little-endian, and then one block of the codec. An empty frame ends the file.

use std::cell::RefCell;
use std::io::{self, BufReader, Read, Write};
use std::rc::Rc;

use bytes::Bytes;

use super::{AttemptFile, InputFile};
use crate::codec::Encoder;
use crate::error::IoContext;
use crate::storage::BLOCK;
use crate::stream::Stream;
use crate::{Data, Error, Result};

const MAGIC: &[u8; 7] = b"VONKOBJ";
const VERSION: u8 = 1;

pub(crate) fn write<T: Data>(rows: Stream<T>, mut file: AttemptFile) -> Result<AttemptFile> {
    file.write_with(|out| out.write_all(MAGIC).and(out.write_all(&[VERSION])))?;
    let file = Rc::new(RefCell::new(file));
    let sink = file.clone();
    let mut encoder = Encoder::new(BLOCK, move |block| write_frame(&mut sink.borrow_mut(), block));
    rows.for_each(|row| encoder.push(&row))?;
    encoder.flush()?;
    drop(encoder);
    let mut file = Rc::into_inner(file).expect("the encoder is gone").into_inner();
    write_frame(&mut file, &[])?;
    Ok(file)
}

fn write_frame(file: &mut AttemptFile, block: &[u8]) -> Result<()> {
    let (length, checksum) =
        ((block.len() as u64).to_le_bytes(), crc32fast::hash(block).to_le_bytes());
    file.write_with(|out| {
        [&length[..], &checksum, block].iter().try_for_each(|part| out.write_all(part))
    })
}

pub(crate) fn read<T: Data>(file: &InputFile) -> Result<Stream<T>> {
    let (mut source, path) = (BufReader::new(file.open()?), file.path().to_owned());
    let mut header = Vec::new();
    source.by_ref().take(MAGIC.len() as u64 + 1).read_to_end(&mut header).doing("read", &path)?;
    match header.strip_prefix(MAGIC) {
        Some([VERSION]) => {}
        Some([version]) => {
            let problem = format!("it has format version {version}, which needs a newer vonk");
            return Err(Error::io("read", &path, problem));
        }
        _ => return Err(Error::io("read", &path, "it is not an object file that vonk wrote")),
    }
    let frames =
        std::iter::from_fn(move || read_frame(&mut source).doing("read", &path).transpose());
    Ok(Stream::decode(Box::new(frames.fuse())))
}

fn read_frame(source: &mut impl Read) -> io::Result<Option<Bytes>> {
    let damaged = || io::Error::other("it is cut short or damaged");
    let (mut length, mut checksum, mut block) = ([0; 8], [0; 4], Vec::new());
    source.read_exact(&mut length).and(source.read_exact(&mut checksum)).map_err(|_| damaged())?;
    let length = u64::from_le_bytes(length);
    // After the last frame, one more byte is asked for, to see that there is none.
    source.take(length.max(1)).read_to_end(&mut block)?;
    if block.len() as u64 != length || crc32fast::hash(&block) != u32::from_le_bytes(checksum) {
        return Err(damaged());
    }
    Ok((length > 0).then(|| block.into()))
}
