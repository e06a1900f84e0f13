//! The byte that begins each value. Stored files depend on these numbers.
//!
//! A "number" below is an unsigned value with its own tag.

/// `UNSIGNED + n`, then `n` little-endian bytes, for `n` up to 8.
pub const UNSIGNED: u8 = 0x00;
pub const UNSIGNED_LAST: u8 = UNSIGNED + 8;
/// As `UNSIGNED`, holding the complement of a negative value.
pub const NEGATIVE: u8 = 0x10;
pub const NEGATIVE_LAST: u8 = NEGATIVE + 8;

pub const UNIT: u8 = 0x20;
pub const FALSE: u8 = 0x21;
pub const TRUE: u8 = 0x22;
pub const NONE: u8 = 0x23;
/// Then the value.
pub const SOME: u8 = 0x24;
pub const F32: u8 = 0x25;
pub const F64: u8 = 0x26;
pub const U128: u8 = 0x27;
pub const I128: u8 = 0x28;
/// Then the code point, as a number.
pub const CHAR: u8 = 0x29;
/// Then a length and UTF-8.
pub const STRING: u8 = 0x2a;
/// Then a length and bytes.
pub const BYTES: u8 = 0x2b;
/// Then a count and that many values.
pub const SEQUENCE: u8 = 0x2c;
/// Then values until `END`.
pub const OPEN_SEQUENCE: u8 = 0x2d;
/// Then keys and values until `END`. A struct is a map whose keys are names.
pub const MAP: u8 = 0x2e;
pub const END: u8 = 0x2f;
/// Then a name and the variant's value. A variant without a value is just its name.
pub const VARIANT: u8 = 0x30;
/// Then a length and UTF-8. The name gets the next index of its block.
pub const NEW_NAME: u8 = 0x31;
/// Then the index of a name, as a number.
pub const NAME: u8 = 0x32;
/// Only at the start of a block, and no value: a count, and that many `NEW_NAME`s.
pub const NAMES: u8 = 0x33;

/// `SHORT_SEQUENCE + n`, then `n` values.
pub const SHORT_SEQUENCE: u8 = 0x40;
pub const SHORT_SEQUENCE_LAST: u8 = 0x5f;
/// `SHORT_NAME + index`.
pub const SHORT_NAME: u8 = 0x60;
pub const SHORT_NAME_LAST: u8 = 0x7f;
/// `SHORT_STRING + n`, then `n` bytes of UTF-8.
pub const SHORT_STRING: u8 = 0x80;
pub const SHORT_STRING_LAST: u8 = 0xff;
