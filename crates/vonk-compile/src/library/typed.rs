//! The Rust types of helpers' parameters and results.

use crate::runtime::{Container, Datum, Shape, Tag, View};

pub trait Argument<'h>: Sized {
    /// `None` if the value is of another type.
    fn of(value: Datum<'h>) -> Option<Self>;
}

pub(crate) trait Outcome<'h> {
    fn into_datum(self) -> Datum<'h>;
    fn shape() -> Option<Shape>;
}

#[derive(Clone, Copy)]
pub struct List<'h>(pub &'h Container<'h>);
#[derive(Clone, Copy)]
pub struct Dict<'h>(pub &'h Container<'h>);
#[derive(Clone, Copy)]
pub struct Set<'h>(pub &'h Container<'h>);
/// The items of a tuple, a list or a group.
pub struct Items<'h>(pub &'h [Datum<'h>]);
/// A list or a tuple of strings.
pub struct Texts<T>(pub T);

macro_rules! types {
    ($($own:ty: $tag:ident($value:ident) $pattern:pat => $wrapped:expr;)*) => {$(
        impl<'h> Argument<'h> for $own {
            #[inline(always)]
            fn of(value: Datum<'h>) -> Option<Self> {
                if let View::$tag($value) = value.view() { Some($wrapped) } else { None }
            }
        }

        impl<'h> Outcome<'h> for $own {
            #[inline(always)]
            fn into_datum(self) -> Datum<'h> {
                let $pattern = self;
                View::$tag($value).into()
            }

            fn shape() -> Option<Shape> {
                Some(Shape::plain(Tag::$tag))
            }
        }
    )*};
}

types! {
    bool: Bool(truth) truth => truth;
    i64: Int(number) number => number;
    f64: Float(number) number => number;
    &'h str: Str(text) text => text;
    &'h [u8]: Bytes(bytes) bytes => bytes;
    &'h [Datum<'h>]: Tuple(items) items => items;
    List<'h>: List(list) List(list) => List(list);
    Dict<'h>: Dict(dict) Dict(dict) => Dict(dict);
    Set<'h>: Set(set) Set(set) => Set(set);
}

/// An integer, a float or a bool, as `math` takes it.
#[derive(Clone, Copy)]
pub struct Real(pub f64);

impl<'h> Argument<'h> for Real {
    #[inline(always)]
    fn of(value: Datum<'h>) -> Option<Self> {
        match value.view() {
            View::Float(number) => Some(Self(number)),
            View::Int(number) => Some(Self(number as f64)),
            View::Bool(truth) => Some(Self(truth.into())),
            _ => None,
        }
    }
}

impl<'h> Argument<'h> for Items<'h> {
    #[inline(always)]
    fn of(value: Datum<'h>) -> Option<Self> {
        value.items().map(Self)
    }
}

impl<'h, T: Argument<'h>> Argument<'h> for Option<T> {
    #[inline(always)]
    fn of(value: Datum<'h>) -> Option<Self> {
        if value.tag() == Tag::None { Some(None) } else { T::of(value).map(Some) }
    }
}

impl<'h> Argument<'h> for Datum<'h> {
    #[inline(always)]
    fn of(value: Self) -> Option<Self> {
        Some(value)
    }
}

impl<'h> Outcome<'h> for Datum<'h> {
    #[inline(always)]
    fn into_datum(self) -> Self {
        self
    }

    fn shape() -> Option<Shape> {
        None
    }
}

impl<'h> Outcome<'h> for () {
    #[inline(always)]
    fn into_datum(self) -> Datum<'h> {
        Datum::NONE
    }

    fn shape() -> Option<Shape> {
        Some(Shape::plain(Tag::None))
    }
}

impl<'h, T: Outcome<'h>> Outcome<'h> for Texts<T> {
    #[inline(always)]
    fn into_datum(self) -> Datum<'h> {
        self.0.into_datum()
    }

    fn shape() -> Option<Shape> {
        Some(Shape::new(T::shape()?.tag, [Shape::plain(Tag::Str)]))
    }
}
