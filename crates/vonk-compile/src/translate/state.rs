//! Where a path of the code has come to. Every call is inlined, so this is a whole stack of frames.

use std::hash::BuildHasher;

use cranelift_codegen::ir::Value;
use foldhash::fast::FixedState;

use super::symbol::{Kind, Same, Symbol};
use crate::program::{Code, Op};

#[derive(Clone)]
pub struct Frame {
    pub code: Same<Code>,
    /// The next operation.
    pub at: usize,
    pub variables: Vec<Symbol>,
    pub stack: Vec<Symbol>,
    /// The place of the generator that this frame runs for.
    pub generator: Option<usize>,
}

#[derive(Clone, Default)]
pub struct State {
    pub frames: Vec<Frame>,
    /// Cells, iterators and generators.
    pub places: Vec<Symbol>,
    /// Whether the next operation is translated for more than one type.
    pub has_forked: bool,
}

/// States of one form can share their code.
/// It is the kinds of their symbols, with the numbers of parts.
pub type Form = Vec<(Kind, usize)>;

impl Frame {
    pub fn suspend(mut self) -> Symbol {
        self.forget_dead();
        let parts = [Symbol::tuple(self.variables), Symbol::tuple(self.stack)];
        Symbol::with_parts(Kind::Suspended(self.code, self.at), parts)
    }

    fn forget_dead(&mut self) {
        let flow = self.code.flow();
        // A frame that waits for a generator may yet go to the end of its loop.
        let asking = self
            .at
            .checked_sub(1)
            .filter(|&at| matches!(self.code.body.ops[at], (Op::Next(..), _)));
        for (number, variable) in self.variables.iter_mut().enumerate() {
            if !flow.is_live(asking.unwrap_or(self.at), number) {
                *variable = Kind::Unbound.into();
            }
        }
    }
}

impl State {
    pub fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a path ends when its last frame returns")
    }

    pub fn push(&mut self, symbol: Symbol) {
        self.frame().stack.push(symbol);
    }

    pub fn pop(&mut self) -> Symbol {
        self.frame().stack.pop().expect("bytecode keeps its stack")
    }

    pub fn pop_many(&mut self, count: usize) -> Vec<Symbol> {
        let stack = &mut self.frame().stack;
        stack.split_off(stack.len() - count)
    }

    /// The symbol that lies `depth` deep. The top is 1.
    pub fn peek(&mut self, depth: usize) -> &mut Symbol {
        let stack = &mut self.frame().stack;
        let index = stack.len() - depth;
        &mut stack[index]
    }

    pub fn place(&mut self, contents: Symbol) -> Symbol {
        self.places.push(contents);
        Kind::Place(self.places.len() - 1).into()
    }

    /// Names the operation that is next, within its callers, and something about it.
    pub fn location(&self, detail: usize) -> u64 {
        let path: Vec<_> = self.frames.iter().map(|frame| (&frame.code, frame.at)).collect();
        FixedState::default().hash_one((path, detail))
    }

    /// The line of the user's own that the latest operation belongs to, or 0.
    pub fn line(&self) -> u32 {
        let lines =
            self.frames.iter().map(|frame| frame.code.body.ops[frame.at.saturating_sub(1)].1);
        lines.rev().find(|&line| line != 0).unwrap_or(0)
    }

    pub fn visit(&mut self, mut visit: impl FnMut(&mut Symbol)) {
        let own = self
            .frames
            .iter_mut()
            .flat_map(|frame| frame.variables.iter_mut().chain(&mut frame.stack));
        own.chain(&mut self.places).for_each(|symbol| symbol.visit(&mut visit));
    }

    /// Drops what can no longer be read, and numbers the places in the order in which they are found.
    pub fn tidy(&mut self) {
        self.has_forked = false;
        self.frames.iter_mut().for_each(Frame::forget_dead);
        let old = std::mem::take(&mut self.places);
        let mut found = Vec::new();
        for place in self.frames.iter_mut().filter_map(|frame| frame.generator.as_mut()) {
            renumber(place, &mut found);
        }
        self.visit(|symbol| renumber_in(symbol, &mut found));
        while let Some(&next) = found.get(self.places.len()) {
            self.places
                .push_mut(old[next].clone())
                .visit(&mut |symbol| renumber_in(symbol, &mut found));
        }
    }

    pub fn form(&mut self) -> Form {
        let header = |frame: &Frame| {
            let own = (Kind::Suspended(frame.code.clone(), frame.at), frame.stack.len());
            [own, (Kind::Running, frame.generator.unwrap_or(usize::MAX))]
        };
        let mut form: Form = self.frames.iter().flat_map(header).collect();
        self.visit(|symbol| form.push((symbol.kind.clone(), symbol.parts.len())));
        form
    }

    pub fn registers(&mut self) -> Vec<Value> {
        let mut registers = Vec::new();
        self.visit(|symbol| registers.extend(&symbol.registers));
        registers
    }
}

fn renumber(place: &mut usize, found: &mut Vec<usize>) {
    *place = found.iter().position(|known| known == place).unwrap_or_else(|| {
        found.push(*place);
        found.len() - 1
    });
}

fn renumber_in(symbol: &mut Symbol, found: &mut Vec<usize>) {
    if let Kind::Place(place) = &mut symbol.kind {
        renumber(place, found);
    }
}
