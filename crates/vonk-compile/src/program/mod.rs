//! A function as the host describes it: bytecode in one form for all Pythons, with its
//! names resolved.

mod flow;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;

use self::flow::Flow;

/// Something that a name or a constant stands for.
#[derive(Deserialize)]
pub(crate) enum Object {
    None,
    Bool(bool),
    Int(i64),
    /// Its bits.
    Float(u64),
    /// Only the prelude has these, as they are never freed.
    Str(Rc<str>),
    /// Captured value number so many. Each task passes these in, so a loop's rounds share their code.
    Data(usize),
    /// The like for a frozenset, which is passed as a set.
    Frozen(usize),
    Tuple(Vec<Object>),
    Slice(Box<[Object; 3]>),
    /// A function or type of Python's own, such as `len`, `math.sqrt` or `str.split`.
    Builtin(Rc<str>),
    Code(Rc<Code>),
    Function(Box<Function>),
    /// A function with its first arguments, and keyword arguments.
    Partial(Box<Object>, Vec<Object>, Vec<(Rc<str>, Object)>),
    /// A module, a broadcast or an instance, by its name, with those attributes that the code names.
    Namespace(Rc<Namespace>),
    /// Anything else, by its name.
    Unknown(Rc<str>),
    /// The prelude's default for an argument that is not given.
    Missing,
    /// A name without a value.
    Undefined(Rc<str>),
}

#[derive(Deserialize)]
pub(crate) struct Namespace {
    pub name: Rc<str>,
    pub attributes: BTreeMap<Rc<str>, Object>,
}

#[derive(Deserialize)]
pub(crate) struct Function {
    pub code: Rc<Code>,
    pub defaults: Vec<Object>,
    pub keyword_defaults: BTreeMap<Rc<str>, Object>,
    pub closure: Vec<Object>,
}

#[derive(Deserialize)]
pub(crate) struct Code {
    /// Constants and globals.
    pub objects: Vec<Object>,
    pub body: Body,
    #[serde(skip)]
    pub flow: OnceCell<Flow>,
}

#[derive(Deserialize)]
pub(crate) struct Body {
    /// The parameters come first, and the free variables last.
    pub variables: Vec<Rc<str>>,
    pub positional_only: usize,
    pub positional: usize,
    pub keyword_only: usize,
    pub has_varargs: bool,
    pub has_varkeywords: bool,
    /// Each operation with its line, which is 0 in the prelude.
    pub ops: Vec<(Op, u32)>,
}

/// An operation on a stack. A jump names the index of its target.
#[derive(Deserialize)]
pub(crate) enum Op {
    Object(usize),
    /// Pushes the filler that CPython keeps beside a function or an iterator.
    Null,
    Pop,
    Copy(usize),
    Swap(usize),
    Load(usize),
    /// Moves a variable to the stack, though it be unbound.
    Take(usize),
    Store(usize),
    MakeCell(usize),
    LoadCell(usize),
    StoreCell(usize),
    Attribute(Rc<str>),
    /// Has so many arguments, of which the last have these names.
    Call(usize, Vec<Rc<str>>),
    /// Calls with the items of a sequence.
    CallUnpacked,
    /// Replaces so many operands with what a builtin gives for them.
    Apply(Rc<str>, usize),
    Tuple(usize),
    Unpack(usize),
    MakeFunction,
    SetDefaults,
    SetClosure,
    Jump(usize),
    /// Pops a value, and jumps if its truth is this.
    JumpIf(bool, usize),
    /// Pushes the next item of the iterator that lies so deep. At its end, pops so many and jumps.
    Next(usize, usize, usize),
    /// Returns the rest of the function, as a generator.
    Generator,
    Yield,
    Return,
    /// What the code does here, which only CPython can.
    Unsupported(Rc<str>),
}

impl Op {
    pub fn target(&self) -> Option<usize> {
        match *self {
            Self::Jump(target) | Self::JumpIf(_, target) | Self::Next(_, _, target) => Some(target),
            _ => None,
        }
    }

    /// Whether the operation may have to know the type of an operand.
    pub fn may_need_types(&self) -> bool {
        use Op::{Apply, Attribute, Call, CallUnpacked, JumpIf, Unpack};
        matches!(self, Attribute(_) | Call(..) | CallUnpacked | Apply(..) | Unpack(_) | JumpIf(..))
    }

    pub fn falls_through(&self) -> bool {
        !matches!(self, Self::Jump(_) | Self::Return | Self::Unsupported(_))
    }
}

impl Code {
    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Flow::of(&self.body.ops))
    }
}
