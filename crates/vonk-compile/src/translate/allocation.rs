//! The short ways to make a tuple and to add to a new list. A helper is called only for more room.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{BlockArg, InstBuilder, MemFlagsData, Value};

use super::arithmetic::is_number;
use super::emit::DATUM_BYTES;
use super::symbol::{Kind, Symbol};
use super::{Flow, Translator};
use crate::runtime::{Arena, Container, Runtime};

impl Translator<'_, '_> {
    fn is_combiner(&self) -> bool {
        self.source.arguments.len() == 2
    }

    /// The address of room for so many datums.
    pub(super) fn room(&mut self, count: usize) -> Flow<Value> {
        let count_symbol = [Symbol::int(self.constant(count as i64))];
        if self.is_combiner() || count == 0 {
            return Ok(self.call_helper("primitive.room", &count_symbol)?.register());
        }
        let [slow, done] = [(); 2].map(|()| self.builder.create_block());
        let address = self.builder.append_block_param(done, I64);
        let arena = self.load(self.runtime, Runtime::ARENA);
        let [start, end] = [0, 8].map(|offset| self.load(arena, Arena::RUN + offset));
        let rest = self.builder.ins().iadd_imm_s(start, count as i64 * i64::from(DATUM_BYTES));
        let fits = self.compare_ints(IntCC::UnsignedLessThanOrEqual, rest, end);
        self.go_on_if(fits, slow);
        self.builder.ins().store(MemFlagsData::trusted(), rest, arena, Arena::RUN);
        self.builder.ins().jump(done, &[BlockArg::from(start)]);

        self.builder.switch_to_block(slow);
        self.builder.set_cold_block(slow);
        let new = self.call_helper("primitive.room", &count_symbol)?.register();
        self.builder.ins().jump(done, &[BlockArg::from(new)]);
        self.builder.switch_to_block(done);
        Ok(address)
    }

    /// Appends to a list that is being built, and that nothing else has seen.
    pub(super) fn collect(&mut self, list: &Symbol, item: &Symbol) -> Flow<Symbol> {
        let list = self.typed(list)?.clone();
        // What goes into a total must be checked.
        if self.is_combiner() && !is_number(item) {
            return self.call_helper("list.append", &[list, item.clone()]);
        }
        let item = self.boxed(item)?;
        let [slow, done] = [(); 2].map(|()| self.builder.create_block());
        let [_, container] = list.words();
        let length = self.stored_length(&list);
        let capacity = self.load(container, Container::CAPACITY);
        let fits = self.compare_ints(IntCC::UnsignedLessThan, length, capacity);
        self.go_on_if(fits, slow);
        let place = self.address_of(&list, length);
        self.store(item.words(), place, 0);
        let longer = self.builder.ins().iadd_imm_s(length, 1);
        self.builder.ins().store(MemFlagsData::trusted(), longer, container, Container::LENGTH);
        self.builder.ins().jump(done, []);

        self.builder.switch_to_block(slow);
        self.call_helper("list.append", &[list, item])?;
        self.builder.ins().jump(done, []);
        self.builder.switch_to_block(done);
        Ok(Kind::None.into())
    }
}
