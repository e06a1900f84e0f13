//! A Python value in two words.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::{Container, LONG_TEXT};

/// The type of a [`Datum`], in its lowest byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Tag {
    None,
    Bool,
    Int,
    Float,
    Str,
    Bytes,
    Tuple,
    List,
    Dict,
    Set,
    Group,
    Opaque,
    /// No value: the call leaves the fast path.
    Bail,
}

impl Tag {
    /// The name of the type in Python.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::None => "NoneType",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Float => "float",
            Self::Str => "str",
            Self::Bytes => "bytes",
            Self::Tuple => "tuple",
            Self::List => "list",
            Self::Dict => "dict",
            Self::Set => "set",
            Self::Group => "ResultIterable",
            Self::Opaque | Self::Bail => "object",
        }
    }
}

/// A value whose parts live as long as `'h`. It is passed and returned in two registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Datum<'h> {
    /// The tag, and above it the length of a string or a tuple.
    head: u64,
    /// A number's bits, or an address.
    payload: u64,
    borrows: PhantomData<&'h Container<'h>>,
}

/// A [`Datum`] to match on.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum View<'h> {
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(&'h str),
    Bytes(&'h [u8]),
    Tuple(&'h [Datum<'h>]),
    List(&'h Container<'h>),
    /// Keys and values in turn.
    Dict(&'h Container<'h>),
    /// A dict whose values are all `None`.
    Set(&'h Container<'h>),
    /// The values of a key, as `groupByKey` gives them.
    Group(&'h Container<'h>),
    /// An object that compiled code can only pass on.
    Opaque(&'h Container<'h>),
}

impl<'h> Datum<'h> {
    /// Python's `None`.
    pub const NONE: Self = Self::of_parts(Tag::None, 0, 0);
    pub(crate) const BAIL: Self = Self::of_parts(Tag::Bail, 0, 0);
    pub(crate) const LENGTH_SHIFT: i64 = 8;

    #[inline(always)]
    const fn of_parts(tag: Tag, length: usize, payload: u64) -> Self {
        let head = tag as u64 | (length as u64) << Self::LENGTH_SHIFT;
        Self { head, payload, borrows: PhantomData }
    }

    #[inline(always)]
    fn of_slice<T>(tag: Tag, items: &'h [T]) -> Self {
        Self::of_parts(tag, items.len(), items.as_ptr().expose_provenance() as u64)
    }

    #[inline(always)]
    fn of_container(tag: Tag, container: &'h Container<'h>) -> Self {
        Self::of_parts(tag, 0, std::ptr::from_ref(container).expose_provenance() as u64)
    }

    /// The value's type.
    #[inline(always)]
    pub fn tag(self) -> Tag {
        // SAFETY: this file and compiled code put nothing but a `Tag` in the lowest byte.
        unsafe { std::mem::transmute(self.head as u8) }
    }

    /// Whether the value holds no other.
    #[inline(always)]
    pub fn is_scalar(self) -> bool {
        (self.tag() as u8) < Tag::Tuple as u8
    }

    /// Whether the value is a scalar that can be copied freely: no NaN, and no long text.
    #[inline(always)]
    pub fn is_light(self) -> bool {
        match self.head {
            head if head < Tag::Float as u64 => true,
            head if head == Tag::Float as u64 => !f64::from_bits(self.payload).is_nan(),
            _ => self.is_scalar() && self.length() <= LONG_TEXT,
        }
    }

    /// For a bool, whether it is `True`.
    #[inline(always)]
    pub fn is_true(self) -> bool {
        self.payload != 0
    }

    /// For a bail, this is the number of the exit.
    #[inline(always)]
    pub(crate) fn length(self) -> usize {
        (self.head >> Self::LENGTH_SHIFT) as usize
    }

    /// What the value is.
    #[inline(always)]
    pub fn view(self) -> View<'h> {
        use std::slice::from_raw_parts;
        let address = std::ptr::with_exposed_provenance::<u8>(self.payload as usize);
        // SAFETY: the parts were made from a view of this kind, which borrowed for `'h`. Compiled
        // code only moves the two words together, or makes numbers and tuples.
        unsafe {
            match self.tag() {
                Tag::None | Tag::Bail => View::None,
                Tag::Bool => View::Bool(self.payload != 0),
                Tag::Int => View::Int(self.payload.cast_signed()),
                Tag::Float => View::Float(f64::from_bits(self.payload)),
                Tag::Str => {
                    View::Str(str::from_utf8_unchecked(from_raw_parts(address, self.length())))
                }
                Tag::Bytes => View::Bytes(from_raw_parts(address, self.length())),
                Tag::Tuple => View::Tuple(from_raw_parts(address.cast(), self.length())),
                Tag::List => View::List(&*address.cast()),
                Tag::Dict => View::Dict(&*address.cast()),
                Tag::Set => View::Set(&*address.cast()),
                Tag::Group => View::Group(&*address.cast()),
                Tag::Opaque => View::Opaque(&*address.cast()),
            }
        }
    }

    /// The container, if the value is one.
    #[inline(always)]
    pub fn container(self) -> Option<&'h Container<'h>> {
        use View::{Dict, Group, List, Opaque, Set};
        match self.view() {
            List(own) | Dict(own) | Set(own) | Group(own) | Opaque(own) => Some(own),
            _ => None,
        }
    }

    /// A value of this one's type, which is a container's, with other contents.
    pub(crate) fn with_container<'t>(self, container: &'t Container<'t>) -> Datum<'t> {
        assert!(self.container().is_some());
        Datum::of_container(self.tag(), container)
    }

    /// The items of a tuple, a list or a group.
    #[inline(always)]
    pub fn items(self) -> Option<&'h [Self]> {
        match self.view() {
            View::Tuple(items) => Some(items),
            View::List(list) | View::Group(list) => Some(list.items()),
            _ => None,
        }
    }
}

impl<'h> From<View<'h>> for Datum<'h> {
    #[inline(always)]
    fn from(view: View<'h>) -> Self {
        match view {
            View::None => Self::NONE,
            View::Bool(truth) => Self::of_parts(Tag::Bool, 0, truth.into()),
            View::Int(number) => Self::of_parts(Tag::Int, 0, number.cast_unsigned()),
            View::Float(number) => Self::of_parts(Tag::Float, 0, number.to_bits()),
            View::Str(text) => Self::of_slice(Tag::Str, text.as_bytes()),
            View::Bytes(bytes) => Self::of_slice(Tag::Bytes, bytes),
            View::Tuple(items) => Self::of_slice(Tag::Tuple, items),
            View::List(list) => Self::of_container(Tag::List, list),
            View::Dict(dict) => Self::of_container(Tag::Dict, dict),
            View::Set(set) => Self::of_container(Tag::Set, set),
            View::Group(group) => Self::of_container(Tag::Group, group),
            View::Opaque(object) => Self::of_container(Tag::Opaque, object),
        }
    }
}

macro_rules! datum_from {
    ($($variant:ident($own:ty)),*) => {$(
        impl<'h> From<$own> for Datum<'h> {
            #[inline(always)]
            fn from(value: $own) -> Self {
                View::$variant(value).into()
            }
        }
    )*};
}

datum_from!(
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(&'h str),
    Bytes(&'h [u8]),
    Tuple(&'h [Datum<'h>])
);
