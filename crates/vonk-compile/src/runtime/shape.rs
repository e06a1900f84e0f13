//! Guesses at types. Code guards each guess, so a wrong one costs time and nothing else.

use std::rc::Rc;

use super::{Datum, Tag, View};

/// The type of a value that was seen, and of its parts.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub tag: Tag,
    /// The number of items, for a short sequence.
    pub length: Option<usize>,
    /// The first items. In a dict, these are a key and its value.
    parts: Rc<[Shape]>,
}

impl Shape {
    pub fn new(tag: Tag, parts: impl IntoIterator<Item = Self>) -> Self {
        Self { tag, length: None, parts: parts.into_iter().collect() }
    }

    pub fn plain(tag: Tag) -> Self {
        Self::new(tag, [])
    }

    pub fn of(value: Datum<'_>) -> Self {
        Self::at(value, 0)
    }

    fn at(value: Datum<'_>, depth: u32) -> Self {
        let (items, most) = match value.view() {
            View::Tuple(items) => (items, 32 >> depth),
            View::List(list) | View::Group(list) => (list.items(), 16 >> depth),
            View::Dict(table) | View::Set(table) => (table.items(), 2),
            _ => (&[][..], 0),
        };
        let length = value.items().map(<[_]>::len).filter(|&length| length <= 16);
        let items = items.iter().take(if depth < 5 { most } else { 0 });
        Self { length, ..Self::new(value.tag(), items.map(|&item| Self::at(item, depth + 1))) }
    }

    pub fn of_any_length(self) -> Self {
        Self { length: None, ..self }
    }

    /// A guess at item number `index`.
    pub fn part(&self, index: usize) -> Option<Self> {
        self.parts.get(index).or(self.parts.first()).cloned()
    }
}
