//! The builtins and methods that are written in Rust. Compiled code calls them by their addresses.
//!
//! A helper gives `None` wherever CPython would raise, or might answer otherwise. A name that starts
//! with `primitive.` is for the translator and the prelude alone. One that changes a list must
//! start with `list.` or `primitive.list_`.

/// Defines `HELPERS`. Each entry has a name, parameters whose types are checked, and a result.
macro_rules! helpers {
    ($($name:literal |$rt:pat_param $(, $parameter:ident: $own:ty)*| -> $result:ty $body:block)*) => {
        pub(super) static HELPERS: &[$crate::library::Helper] = &[$({
            use $crate::library::typed::Outcome;
            const ARITY: usize = <[&str]>::len(&[$(stringify!($parameter)),*]);

            #[inline(always)]
            fn typed<'h>($rt: &Runtime<'h> $(, $parameter: $own)*) -> Option<$result> $body

            extern "C" fn call<'h>(rt: &Runtime<'h>, arguments: &[Datum<'h>; ARITY]) -> Datum<'h> {
                let &[$($parameter),*] = arguments;
                let outcome = || typed(rt $(, $crate::library::typed::Argument::of($parameter)?)*);
                outcome().map_or(Datum::BAIL, Outcome::into_datum)
            }

            #[allow(clippy::extra_unused_lifetimes)]
            fn shape<'h>() -> Option<$crate::runtime::Shape> {
                <$result as Outcome<'h>>::shape()
            }

            $crate::library::Helper { name: $name, arity: ARITY, address: || call as *const u8, shape }
        }),*];
    };
}

mod bytes;
mod case;
mod digits;
mod format;
mod index;
mod math;
mod numbers;
mod repr;
mod sequences;
mod spec;
mod sum;
mod tables;
mod text;
mod typed;

use std::sync::LazyLock;

use foldhash::HashMap;

pub use sum::Sum;

use crate::runtime::Shape;

pub(crate) struct Helper {
    pub name: &'static str,
    pub arity: usize,
    pub address: fn() -> *const u8,
    /// The result's type if that is certain, with guesses at its parts.
    pub shape: fn() -> Option<Shape>,
}

/// The helpers of this name, which differ in their arity.
pub(crate) fn helpers(name: &str) -> &'static [&'static Helper] {
    static ALL: LazyLock<HashMap<&str, Vec<&Helper>>> = LazyLock::new(|| {
        let texts = [bytes::HELPERS, case::HELPERS, format::HELPERS, repr::HELPERS, text::HELPERS];
        let numbers = [math::HELPERS, numbers::HELPERS, sum::HELPERS];
        let containers = [sequences::HELPERS, tables::HELPERS];
        let mut all = HashMap::<_, Vec<_>>::default();
        for helper in texts.into_iter().chain(numbers).chain(containers).flatten() {
            all.entry(helper.name).or_default().push(helper);
        }
        all
    });
    ALL.get(name).map_or(&[], Vec::as_slice)
}
