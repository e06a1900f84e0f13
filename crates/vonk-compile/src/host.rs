//! What the compiler asks of the Python that it runs in.

/// The running interpreter.
pub trait Host {
    /// The minor version of Python 3.
    fn version(&self) -> u8;

    /// The description of the prelude's function for the builtin `name`, if it has one.
    fn prelude(&self, name: &str) -> Option<String>;

    /// What this Python's version of Unicode says of `code`.
    fn character(&self, code: char) -> Option<&'static Character>;
}

/// What the methods of `str` say of one code point.
#[allow(missing_docs)]
pub struct Character {
    pub lower: String,
    pub upper: String,
    pub title: String,
    pub casefold: String,
    pub is_alpha: bool,
    pub is_decimal: bool,
    pub is_digit: bool,
    pub is_numeric: bool,
    pub is_lower: bool,
    pub is_upper: bool,
    pub is_title: bool,
    pub is_printable: bool,
}
