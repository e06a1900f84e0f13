//! Iterators and generators. They exist only in the state, so a loop over them is a plain loop.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, Value};

use super::emit::DATUM_BYTES;
use super::state::Frame;
use super::symbol::{Kind, Side, Symbol, Walk};
use super::{Flow, Translator, unsupported};
use crate::program::Op;
use crate::runtime::{Container, Datum, Tag};

impl Translator<'_, '_> {
    /// The builtin `iter`.
    pub(super) fn iterate(&mut self, iterable: &Symbol) -> Flow<Symbol> {
        let zero = self.constant(0);
        let (walk, registers, parts) = match self.typed(iterable)?.kind {
            Kind::Place(_) => return Ok(iterable.clone()),
            Kind::Range => (Walk::Range, iterable.registers.clone(), vec![]),
            Kind::Boxed(Some(Tag::Str)) => (Walk::Text, iterable.registers.clone(), vec![]),
            Kind::Boxed(Some(Tag::Bytes)) => (Walk::Sequence, vec![zero], vec![iterable.clone()]),
            Kind::Tuple | Kind::Boxed(Some(Tag::Tuple | Tag::List | Tag::Group)) => {
                let sequence = self.boxed(iterable)?;
                let length = self.stored_length(&sequence);
                let span = [zero, length].map(|index| self.address_of(&sequence, index));
                (Walk::Span, span.into(), vec![sequence])
            }
            Kind::Boxed(Some(Tag::Dict)) => {
                return self
                    .iterate(&Symbol::with_parts(Kind::View(Side::Keys), [iterable.clone()]));
            }
            Kind::View(side) => (
                Walk::Dict(side),
                vec![zero, self.stored_length(&iterable.parts[0])],
                iterable.parts.clone(),
            ),
            _ => return unsupported(format!("iterates over {}", iterable.label())),
        };
        // What has a length is counted at once, which keeps that out of the loop.
        if walk != Walk::Range {
            let rounds = self.stored_length(parts.first().unwrap_or(iterable));
            self.count_rounds(rounds)?;
        }
        Ok(self.state.place(Symbol { kind: Kind::Iterator(walk), registers, parts, guess: None }))
    }

    /// Before any list may change, has the iterators over lists go on by index, as CPython's do.
    pub(super) fn expect_changes(&mut self) {
        let mut places = std::mem::take(&mut self.state.places);
        for iterator in places.iter_mut().filter(|own| own.kind == Kind::Iterator(Walk::Span)) {
            if iterator.parts[0].tag() == Some(Tag::List) {
                let start = self.load(iterator.parts[0].words()[1], Container::START);
                let bytes = self.builder.ins().isub(iterator.register(), start);
                iterator.registers =
                    vec![self.builder.ins().ushr_imm_u(bytes, i64::from(DATUM_BYTES.ilog2()))];
                iterator.kind = Kind::Iterator(Walk::Sequence);
            }
        }
        self.state.places = places;
    }

    /// Pushes the next item of the iterator at `depth`. Another path takes its end.
    pub(super) fn next(&mut self, depth: usize) -> Flow {
        let Kind::Place(place) = self.state.peek(depth).kind else {
            return unsupported("loops over no iterator");
        };
        let mut iterator = self.state.places[place].clone();
        let walk = match iterator.kind {
            Kind::Iterator(walk) => walk,
            Kind::Suspended(code, at) => {
                let [variables, stack] = [0, 1].map(|index| iterator.parts[index].parts.clone());
                self.state.places[place] = Kind::Running.into();
                self.state.frames.push(Frame {
                    code,
                    at,
                    variables,
                    stack,
                    generator: Some(place),
                });
                self.state.push(Kind::None.into());
                return Ok(());
            }
            // Some of CPython's iterators go on after their end.
            _ => return unsupported("asks an iterator that has ended"),
        };
        let has_more = self.has_more(walk, &iterator);
        self.fork(has_more, |other| other.end_iteration(place));
        let item = self.advance(walk, &mut iterator)?;
        self.state.places[place] = iterator;
        self.state.push(item);
        Ok(())
    }

    fn has_more(&mut self, walk: Walk, iterator: &Symbol) -> Value {
        match (walk, &iterator.registers[..]) {
            (Walk::Range, &[next, stop, step]) => self.is_before_stop(next, stop, step),
            (Walk::Span, &[next, end]) => self.compare_ints(IntCC::UnsignedLessThan, next, end),
            (Walk::Text, &[head, _]) => {
                self.builder.ins().icmp_imm_u(IntCC::NotEqual, head, Tag::Str as i64)
            }
            (Walk::Dict(_), &[index, first_length]) => {
                const CHANGED: &str = "iterates over a dict whose keys have changed";
                let dict = &iterator.parts[0];
                let length = self.stored_length(dict);
                self.guard_that(IntCC::Equal, length, first_length, CHANGED);
                let is_unordered = self.load(dict.words()[1], Container::IS_UNORDERED);
                let is_ordered = self.not(is_unordered);
                self.guard(is_ordered, CHANGED);
                self.compare_ints(IntCC::UnsignedLessThan, index, length)
            }
            _ => {
                let length = self.stored_length(&iterator.parts[0]);
                self.compare_ints(IntCC::UnsignedLessThan, iterator.register(), length)
            }
        }
    }

    pub(super) fn is_before_stop(&mut self, number: Value, stop: Value, step: Value) -> Value {
        let is_below = self.compare_ints(IntCC::SignedLessThan, number, stop);
        let is_above = self.compare_ints(IntCC::SignedGreaterThan, number, stop);
        let goes_up = self.builder.ins().icmp_imm_s(IntCC::SignedGreaterThan, step, 0);
        self.builder.ins().select(goes_up, is_below, is_above)
    }

    /// Gives the iterator's next item, and moves it on.
    fn advance(&mut self, walk: Walk, iterator: &mut Symbol) -> Flow<Symbol> {
        let position = iterator.register();
        Ok(match walk {
            Walk::Range => {
                let one = self.constant(1);
                self.count_rounds(one)?;
                iterator.registers[0] = self.add_ints(position, iterator.registers[2]);
                Symbol::int(position)
            }
            Walk::Text => {
                let [head, address] = iterator.words();
                let rest = Symbol::boxed([head, address], Some(Tag::Str), None);
                let first = self.call_helper("primitive.first", &[rest])?;
                let bytes = self.stored_length(&first);
                let shifted = self.builder.ins().ishl_imm_u(bytes, Datum::LENGTH_SHIFT);
                iterator.registers = vec![
                    self.builder.ins().isub(head, shifted),
                    self.builder.ins().iadd(address, bytes),
                ];
                first
            }
            Walk::Span => {
                iterator.registers[0] =
                    self.builder.ins().iadd_imm_s(position, i64::from(DATUM_BYTES));
                self.load_datum(position, 0, iterator.parts[0].guess_part(0))
            }
            Walk::Sequence => {
                iterator.registers[0] = self.builder.ins().iadd_imm_s(position, 1);
                let sequence = &iterator.parts[0];
                if sequence.tag() == Some(Tag::Bytes) {
                    return self.call_helper(
                        "bytes.__getitem__",
                        &[sequence.clone(), Symbol::int(position)],
                    );
                }
                let address = self.address_of(sequence, position);
                self.load_datum(address, 0, sequence.guess_part(0))
            }
            Walk::Dict(side) => {
                iterator.registers[0] = self.builder.ins().iadd_imm_s(position, 2);
                let dict = &iterator.parts[0];
                let address = self.address_of(dict, position);
                let [key, value] =
                    [0, 1].map(|index| self.load_datum(address, index, dict.guess_part(index)));
                match side {
                    Side::Keys => key,
                    Side::Values => value,
                    Side::Items => Symbol::tuple([key, value]),
                }
            }
        })
    }

    /// Leaves the loop whose `Next` has just asked the iterator at `place`.
    pub(super) fn end_iteration(&mut self, place: usize) {
        self.state.places[place] = Kind::Ended.into();
        let frame = self.state.frame();
        if let (Op::Next(_, pops, target), _) = frame.code.body.ops[frame.at - 1] {
            frame.at = target;
            self.state.pop_many(pops);
        }
    }

    pub(super) fn make_generator(&mut self) {
        let frame = self.state.frames.pop().expect("the outermost function is no generator");
        let generator = self.state.place(frame.suspend());
        self.state.push(generator);
    }

    pub(super) fn suspend_generator(&mut self) {
        let item = self.state.pop();
        let frame = self.state.frames.pop().expect("a generator has a caller");
        let place = frame.generator.expect("only a generator yields");
        self.state.places[place] = frame.suspend();
        self.state.push(item);
    }
}
