//! Following a path, and where it forks or meets others.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};

use super::symbol::{Kind, Symbol};
use super::{Exit, Flow, MOST_OPERATIONS, Stop, Translator};
use crate::runtime::{Context, Shape};

/// After so many versions of one block, values are boxed so that later paths can share one.
/// Tuples, which a loop may nest without end, are boxed after twice as many.
const MOST_VERSIONS: usize = 6;
const ROUNDS_PER_POLL: i64 = 4096;

impl Translator<'_, '_> {
    /// Translates operations until the current block is finished.
    pub(super) fn follow(&mut self, mut is_version: bool) {
        while self.operations <= MOST_OPERATIONS {
            let frame = self.state.frame();
            let code = frame.code.clone();
            let at = frame.at;
            if !std::mem::take(&mut is_version) && code.flow().is_join[at] {
                return self.join();
            }
            self.operations += 1;
            let (op, _) = &code.body.ops[at];
            let before = op.may_need_types().then(|| self.state.clone());
            self.state.frame().at += 1;
            match self.execute(&code, op) {
                Ok(()) => {}
                Err(Stop::Done) => return,
                Err(Stop::Unsupported(what)) => return self.leave(Exit::Unsupported(what.into())),
                Err(Stop::Narrow(operand)) => {
                    self.state = before.expect("the operation says that it may need types");
                    return self.narrow(&operand);
                }
            }
        }
    }

    /// A new block, in which the path goes on from its present state.
    pub(super) fn branch_off(&mut self) -> Block {
        let block = self.builder.create_block();
        self.pending.push((block, self.state.clone(), false));
        block
    }

    /// Goes on here if `condition` holds, and else in a path that `otherwise` has changed.
    pub(super) fn fork(&mut self, condition: Value, otherwise: impl FnOnce(&mut Self)) {
        let own = self.state.clone();
        otherwise(self);
        let other = self.branch_off();
        self.state = own;
        self.go_on_if(condition, other);
    }

    /// Ends the block with a jump to the version of the next operation that suits the state.
    pub(super) fn join(&mut self) {
        self.state.tidy();
        let location = self.state.location(0);
        let mut form = self.state.form();
        let count = self.version_counts.get(&location).copied().unwrap_or(0);
        if count >= MOST_VERSIONS && !self.versions.contains_key(&form) {
            self.forget_types(count >= 2 * MOST_VERSIONS);
            form = self.state.form();
        }
        if count >= 8 * MOST_VERSIONS && !self.versions.contains_key(&form) {
            return self.leave(Exit::Unsupported("nests functions or iterators in a loop".into()));
        }
        let arguments: Vec<_> = self.state.registers().into_iter().map(BlockArg::from).collect();
        let block = self.versions.get(&form).copied().unwrap_or_else(|| {
            let block = self.new_version();
            self.versions.insert(form, block);
            self.version_counts.insert(location, count + 1);
            block
        });
        self.builder.ins().jump(block, &arguments);
    }

    fn new_version(&mut self) -> Block {
        let block = self.builder.create_block();
        let mut state = self.state.clone();
        state.visit(|symbol| {
            for register in &mut symbol.registers {
                let own = self.builder.func.dfg.value_type(*register);
                *register = self.builder.append_block_param(block, own);
            }
        });
        self.pending.push((block, state, true));
        block
    }

    /// Boxes the values that variables, stacks and cells hold. Iterators rely on the types of theirs.
    fn forget_types(&mut self, boxes_tuples: bool) {
        let mut state = std::mem::take(&mut self.state);
        let frames = state.frames.iter_mut();
        let own = frames.flat_map(|frame| frame.variables.iter_mut().chain(&mut frame.stack));
        let cells = state.places.iter_mut().filter(|place| place.kind == Kind::Cell);
        own.chain(cells.flat_map(|cell| &mut cell.parts))
            .for_each(|symbol| self.forget_type(symbol, boxes_tuples));
        self.state = state;
    }

    fn forget_type(&mut self, symbol: &mut Symbol, boxes_tuples: bool) {
        if symbol.kind == Kind::Tuple && !boxes_tuples {
            symbol.parts.iter_mut().for_each(|part| self.forget_type(part, false));
        } else if let Ok(words) = self.to_words(symbol) {
            *symbol = Symbol::boxed(words, None, symbol.shape());
        }
    }

    /// Ends the block with a test for each type that `operand` is expected to have.
    fn narrow(&mut self, operand: &Symbol) {
        let words = operand.words();
        let is_operand =
            |symbol: &Symbol| symbol.kind == Kind::Boxed(None) && symbol.words() == words;
        let depth = self.state.frame().stack.iter().rev().position(is_operand);
        let site = self.state.location(depth.unwrap_or(usize::MAX));
        let mut shapes: Vec<Shape> = Vec::new();
        for shape in
            operand.guess.iter().chain(self.source.profile.get(&site).into_iter().flatten())
        {
            if shapes.iter().all(|known| known.tag != shape.tag) {
                shapes.push(shape.clone());
            }
        }
        let general = self.state.clone();
        let has_forked = shapes.len() > 1;
        for shape in shapes {
            let is_so = self.has_tag(words[0], shape.tag);
            let otherwise = self.builder.create_block();
            self.go_on_if(is_so, otherwise);
            let narrowed = self.from_words(words, shape);
            self.state.visit(|symbol| {
                if is_operand(symbol) {
                    *symbol = narrowed.clone();
                }
            });
            self.state.has_forked |= has_forked;
            let block = self.builder.create_block();
            self.pending.push((block, std::mem::replace(&mut self.state, general.clone()), true));
            self.builder.ins().jump(block, []);
            self.builder.switch_to_block(otherwise);
        }
        let context = self.load(self.runtime, 0);
        self.store(words, context, Context::UNEXPECTED);
        self.state.frame().at += 1;
        self.leave(Exit::Unexpected(site));
    }

    /// `symbol`, once its type is known.
    pub(super) fn typed<'s>(&self, symbol: &'s Symbol) -> Flow<&'s Symbol> {
        if symbol.kind == Kind::Boxed(None) {
            Err(Stop::Narrow(symbol.clone()))
        } else {
            Ok(symbol)
        }
    }

    pub(super) fn reset_countdown(&mut self) {
        let rounds = self.constant(ROUNDS_PER_POLL);
        self.builder.def_var(self.countdown, rounds);
    }

    /// Counts rounds of a loop, and now and then bails if the task is cancelled.
    pub(super) fn count_rounds(&mut self, rounds: Value) -> Flow {
        let left = self.builder.use_var(self.countdown);
        let left = self.builder.ins().isub(left, rounds);
        self.builder.def_var(self.countdown, left);
        let is_due = self.builder.ins().icmp_imm_s(IntCC::SignedLessThan, left, 0);
        let onward = self.builder.create_block();
        let poll = self.go_on_if(is_due, onward);
        self.builder.set_cold_block(poll);
        self.call_helper("primitive.poll", &[])?;
        self.reset_countdown();
        self.builder.ins().jump(onward, []);
        self.builder.switch_to_block(onward);
        Ok(())
    }
}
