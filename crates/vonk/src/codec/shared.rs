//! Long texts that many rows share. Like a field's name, one is spelled once in each block.

use serde::Serializer;

use super::{is_sizer, report_footprint};

/// The name of the newtype that a shared text poses as. No real type's name is empty.
pub(super) const SHARED: &str = "";

/// The first bytes of a shared text, which must tell it from all others.
pub fn heading_of(text: &(impl AsRef<[u8]> + ?Sized)) -> &[u8] {
    let bytes = text.as_ref();
    &bytes[..bytes.len().min(32)]
}

/// Writes `text` as a name. It is read back as a string.
pub fn serialize_shared<S: Serializer>(serializer: S, text: &str) -> Result<S::Ok, S::Error> {
    if is_sizer::<S>() {
        return report_footprint(serializer, size_of::<usize>());
    }
    serializer.serialize_newtype_struct(SHARED, serde_bytes::Bytes::new(text.as_bytes()))
}
