//! CPython's hashes, as a worker has them: with `PYTHONHASHSEED=0`.

use std::hash::Hasher;

use siphasher::sip::SipHasher13;

/// Python keeps -1 for errors.
#[inline(always)]
fn not_minus_one(hash: i64) -> i64 {
    if hash == -1 { -2 } else { hash }
}

/// The hash of an integer, which every number that is equal to it has too.
#[inline(always)]
pub fn hash_integer(number: i64) -> i64 {
    const MODULUS: i64 = (1 << 61) - 1;
    not_minus_one(if number.unsigned_abs() < MODULUS as u64 { number } else { number % MODULUS })
}

#[inline]
pub fn hash_bytes(bytes: &[u8]) -> i64 {
    if bytes.is_empty() { 0 } else { not_minus_one(SipHasher13::new().hash(bytes).cast_signed()) }
}

/// A string is hashed as Python stores it: with one, two or four bytes for each character.
#[inline]
pub fn hash_text(text: &str) -> i64 {
    if text.is_ascii() {
        return hash_bytes(text.as_bytes());
    }
    let mut hasher = SipHasher13::new();
    let codes = text.chars().map(u32::from);
    match codes.clone().max().unwrap_or(0) {
        ..0x100 => codes.for_each(|code| hasher.write_u8(code as u8)),
        0x100..0x1_0000 => codes.for_each(|code| hasher.write_u16(code as u16)),
        _ => codes.for_each(|code| hasher.write_u32(code)),
    }
    not_minus_one(hasher.finish().cast_signed())
}
