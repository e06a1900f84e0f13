//! Messages on a socket: encoded values, each after its length.

use std::io::{self, Read, Write};

use bytes::{Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;

const LENGTH: usize = size_of::<u64>();

pub(crate) fn send(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    send_frame(out, &super::to_bytes(message).map_err(io::Error::other)?)
}

pub(crate) fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    super::from_bytes(receive_frame(from)?).map_err(io::Error::other)
}

pub(crate) fn send_frame(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    out.write_all(&(bytes.len() as u64).to_le_bytes())?;
    out.write_all(bytes)
}

pub(crate) fn receive_frame(mut from: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; LENGTH];
    from.read_exact(&mut length)?;
    // Past this, the buffer grows with what arrives, since a stranger's length may be anything.
    let length = u64::from_le_bytes(length);
    let mut bytes = Vec::with_capacity(length.min(8 << 20) as usize);
    let is_whole = from.take(length).read_to_end(&mut bytes)? as u64 == length;
    if is_whole { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Takes the first frame from `bytes`, if all of it is there.
pub(crate) fn split_frame(bytes: &mut BytesMut) -> Option<Bytes> {
    let (length, rest) = bytes.split_first_chunk()?;
    let length = rest.get(..u64::from_le_bytes(*length) as usize)?.len();
    Some(bytes.split_to(LENGTH + length).freeze().slice(LENGTH..))
}
