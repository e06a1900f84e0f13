//! From bytecode to Cranelift's IR, by basic block versioning.
//!
//! The translator runs the bytecode on [`Symbol`]s, and emits code for what it cannot know. Where
//! paths meet with other types, each gets its own version of the code that follows. Where a type is
//! not known, the code tests for those that were seen there, and leaves to report any other.

mod allocation;
mod arithmetic;
mod calls;
mod emit;
mod intrinsics;
mod iteration;
mod operations;
mod operators;
mod paths;
mod state;
mod symbol;

use std::rc::Rc;

use cranelift_codegen::ir::{Block, InstBuilder, Value, types};
use cranelift_frontend::{FunctionBuilder, Variable};
use foldhash::HashMap;

use self::state::{Form, State};
use self::symbol::Symbol;
use crate::program::Object;
use crate::runtime::Shape;

/// A function whose versions take more operations than this is left to CPython.
const MOST_OPERATIONS: usize = 20_000;

/// Why compiled code has bailed.
#[derive(Clone)]
pub enum Exit {
    /// The code does something here that only CPython can.
    Unsupported(Rc<str>),
    /// A check failed, such as for overflow.
    Guard(Rc<str>),
    /// A value at this site is of a type that was not seen there before.
    Unexpected(u64),
}

/// The types that were seen at each site.
pub type Profile = HashMap<u64, Vec<Shape>>;

/// What a translation starts from.
pub struct Source<'a> {
    pub function: &'a Object,
    pub arguments: &'a [Shape],
    pub captures: &'a [Shape],
    pub profile: &'a Profile,
    pub prelude: &'a dyn Fn(&str) -> Option<Rc<Object>>,
}

/// Why a path goes no further, or not yet.
enum Stop {
    Unsupported(String),
    /// The operation must know this operand's type. It starts again for each type.
    Narrow(Symbol),
    /// Its block is finished.
    Done,
}

type Flow<T = ()> = Result<T, Stop>;

fn unsupported<T>(what: impl Into<String>) -> Flow<T> {
    Err(Stop::Unsupported(what.into()))
}

struct Translator<'a, 'f> {
    source: &'a Source<'a>,
    builder: &'a mut FunctionBuilder<'f>,
    state: State,
    runtime: Value,
    captures: Value,
    /// How many more rounds loops may make before they check for cancellation.
    countdown: Variable,
    /// Blocks that are still empty, and whether each is a version.
    pending: Vec<(Block, State, bool)>,
    versions: HashMap<Form, Block>,
    version_counts: HashMap<u64, usize>,
    /// Each exit with its line. A bail gives the number of its exit.
    exits: Vec<(Exit, u32)>,
    exit_blocks: Vec<Block>,
    operations: usize,
}

/// Fills in a function of the runtime, the captures, and two words for each of two arguments.
/// Gives its exits, or `None` if it grows too large.
pub fn translate(
    source: &Source<'_>,
    builder: &mut FunctionBuilder<'_>,
) -> Option<Vec<(Exit, u32)>> {
    let entry = builder.create_block();
    builder.append_block_params_for_function_params(entry);
    builder.switch_to_block(entry);
    let parameters = builder.block_params(entry).to_vec();
    let mut translator = Translator {
        source,
        state: State::default(),
        runtime: parameters[0],
        captures: parameters[1],
        countdown: builder.declare_var(types::I64),
        builder,
        pending: Vec::new(),
        versions: HashMap::default(),
        version_counts: HashMap::default(),
        exits: Vec::new(),
        exit_blocks: Vec::new(),
        operations: 0,
    };
    let words = parameters[2..].as_chunks().0.iter().zip(source.arguments);
    let arguments = words.map(|(&words, shape)| Symbol::boxed(words, None, Some(shape.clone())));
    translator.start(arguments.collect());
    while let Some((block, state, is_version)) = translator.pending.pop() {
        translator.builder.switch_to_block(block);
        translator.state = state;
        translator.follow(is_version);
        if translator.operations > MOST_OPERATIONS {
            return None;
        }
    }
    translator.fill_exits();
    translator.builder.seal_all_blocks();
    Some(translator.exits)
}

impl Translator<'_, '_> {
    /// The outermost function is always written in Python, so calling it only makes a frame.
    fn start(&mut self, arguments: Vec<Symbol>) {
        self.reset_countdown();
        match self
            .object(self.source.function)
            .and_then(|own| self.call(own, arguments, Vec::new()))
        {
            Ok(()) if !self.state.frames.is_empty() => {
                let first = self.branch_off();
                self.builder.ins().jump(first, []);
            }
            _ => self.leave(Exit::Unsupported("is no function of its rows".into())),
        }
    }
}
