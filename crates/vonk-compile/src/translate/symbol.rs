//! What the translator knows of a value.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::rc::Rc;

use cranelift_codegen::ir::Value;

use crate::program::{Code, Namespace};
use crate::runtime::{Shape, Tag};

/// A Python value during translation. Only its `registers` exist when the code runs.
#[derive(Clone)]
pub struct Symbol {
    pub kind: Kind,
    pub registers: Vec<Value>,
    pub parts: Vec<Symbol>,
    /// For a boxed value, what it is likely to be.
    pub guess: Option<Shape>,
}

/// Each variant says what a symbol's registers and parts are.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    Unbound,
    Null,
    None,
    /// One register each.
    Bool,
    Int,
    Float,
    /// The two words of a datum, whose tag may have been checked.
    Boxed(Option<Tag>),
    /// The items. It is put in memory only if something needs it there.
    Tuple,
    /// Start, stop and step: as parts for a slice, and as registers for a range.
    Slice,
    Range,
    /// The dict.
    View(Side),
    /// A frozenset. Its members, as a set.
    Frozen,
    Missing,
    Builtin(Rc<str>),
    Code(Same<Code>),
    Namespace(Same<Namespace>),
    Unknown(Rc<str>),
    /// Tuples of the defaults, the closure, and the defaults of these keywords.
    Function(Same<Code>, Vec<Rc<str>>),
    /// The function and its first arguments, of which the last have these names.
    Partial(Vec<Rc<str>>),
    /// The value of a variable that the outermost function has captured.
    Captured,
    /// Stands for place number so many, which can change. The rest are kinds of places.
    Place(usize),
    /// The value.
    Cell,
    Iterator(Walk),
    /// Tuples of the variables and the stack of a generator that waits at this operation.
    Suspended(Same<Code>, usize),
    Running,
    Ended,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Keys,
    Values,
    Items,
}

/// What an iterator goes over.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Walk {
    /// The next number, the stop and the step.
    Range,
    /// The addresses of the next item and of the end, and as a part the sequence, which
    /// has not changed.
    Span,
    /// The index, and the sequence as a part.
    Sequence,
    /// The two words of the text that is left.
    Text,
    /// The index and the first length, and the dict as a part.
    Dict(Side),
}

/// Compares by identity.
pub struct Same<T>(pub Rc<T>);

impl<T> Clone for Same<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Same<T> {}

impl<T> Hash for Same<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.0).hash(state);
    }
}

impl<T> Deref for Same<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl From<Kind> for Symbol {
    fn from(kind: Kind) -> Self {
        Self::with_parts(kind, [])
    }
}

impl Symbol {
    pub fn with_parts(kind: Kind, parts: impl Into<Vec<Self>>) -> Self {
        Self { kind, registers: Vec::new(), parts: parts.into(), guess: None }
    }

    pub fn with_registers(kind: Kind, registers: impl Into<Vec<Value>>) -> Self {
        Self { registers: registers.into(), ..kind.into() }
    }

    pub fn bool(truth: Value) -> Self {
        Self::with_registers(Kind::Bool, [truth])
    }

    pub fn int(number: Value) -> Self {
        Self::with_registers(Kind::Int, [number])
    }

    pub fn float(number: Value) -> Self {
        Self::with_registers(Kind::Float, [number])
    }

    pub fn tuple(items: impl Into<Vec<Self>>) -> Self {
        Self::with_parts(Kind::Tuple, items)
    }

    pub fn builtin(name: &str) -> Self {
        Kind::Builtin(name.into()).into()
    }

    pub fn boxed(words: [Value; 2], tag: Option<Tag>, guess: Option<Shape>) -> Self {
        Self { guess, ..Self::with_registers(Kind::Boxed(tag), words) }
    }

    pub fn register(&self) -> Value {
        self.registers[0]
    }

    pub fn words(&self) -> [Value; 2] {
        [self.registers[0], self.registers[1]]
    }

    /// The tag that the value has, or would have in memory.
    pub fn tag(&self) -> Option<Tag> {
        match self.kind {
            Kind::None => Some(Tag::None),
            Kind::Bool => Some(Tag::Bool),
            Kind::Int => Some(Tag::Int),
            Kind::Float => Some(Tag::Float),
            Kind::Tuple => Some(Tag::Tuple),
            Kind::Boxed(tag) => tag,
            _ => None,
        }
    }

    pub fn shape(&self) -> Option<Shape> {
        match self.kind {
            Kind::Tuple => Some(Shape::new(Tag::Tuple, self.parts.iter().map_while(Self::shape))),
            _ => self.guess.clone().or_else(|| self.tag().map(Shape::plain)),
        }
    }

    /// A guess at item number `index` of a boxed value.
    pub fn guess_part(&self, index: usize) -> Option<Shape> {
        self.guess.as_ref()?.part(index)
    }

    /// What a reason calls the value.
    pub fn label(&self) -> String {
        match &self.kind {
            Kind::Unknown(name) => name.to_string(),
            Kind::Namespace(namespace) => namespace.name.to_string(),
            Kind::Boxed(Some(Tag::Opaque)) => "an object that is not plain data".into(),
            _ => format!("a value of type {}", self.type_name()),
        }
    }

    pub fn type_name(&self) -> &str {
        match &self.kind {
            _ if let Some(tag) = self.tag() => tag.name(),
            Kind::Range => "range",
            Kind::Slice => "slice",
            Kind::View(Side::Keys) => "dict_keys",
            Kind::View(_) => "dict_view",
            Kind::Place(_) => "iterator",
            Kind::Frozen => "frozenset",
            Kind::Builtin(_) | Kind::Function(..) | Kind::Partial(_) => "function",
            _ => "object",
        }
    }

    pub fn size(&self) -> usize {
        1 + self.parts.iter().map(Self::size).sum::<usize>()
    }

    /// Visits this symbol, and then the parts that it has after the visit.
    pub fn visit(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        self.parts.iter_mut().for_each(|part| part.visit(visit));
    }
}
