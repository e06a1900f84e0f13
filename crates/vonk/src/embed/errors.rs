//! A front's exceptions, on their way from a task to the driver.

use crate::{Error, UserError};

/// The error for an exception in a task. From `encoded`, the driver can raise it again.
pub fn foreign_error(message: String, encoded: Vec<u8>) -> Error {
    Error::User(UserError { message, encoded, original: None })
}

/// What [`foreign_error`] was given, or nothing for an error of Rust's.
pub fn encoded_error(error: &UserError) -> &[u8] {
    &error.encoded
}
