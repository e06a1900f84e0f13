//! Small pieces of IR: guards, memory, boxing, and calls of helpers.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F64, I8, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, InstBuilder, InstructionData, MemFlagsData, Opcode, Signature, StackSlotData,
    StackSlotKind, Value,
};

use super::symbol::{Kind, Symbol};
use super::{Exit, Flow, Translator, unsupported};
use crate::library;
use crate::runtime::{Container, Datum, Shape, Tag};

pub const DATUM_BYTES: i32 = size_of::<Datum<'_>>() as i32;

impl Translator<'_, '_> {
    pub(super) fn constant(&mut self, number: i64) -> Value {
        self.builder.ins().iconst(I64, number)
    }

    pub(super) fn constant_bool(&mut self, truth: bool) -> Symbol {
        Symbol::bool(self.builder.ins().iconst(I8, i64::from(truth)))
    }

    /// The number in `register`, if it is a constant.
    pub(super) fn known(&self, register: Value) -> Option<i64> {
        let dfg = &self.builder.func.dfg;
        match dfg.insts[dfg.value_def(register).inst()?] {
            InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } => Some(imm.bits()),
            _ => None,
        }
    }

    pub(super) fn not(&mut self, truth: Value) -> Value {
        match self.known(truth) {
            Some(known) => self.constant_bool(known == 0).register(),
            None => self.builder.ins().icmp_imm_u(IntCC::Equal, truth, 0),
        }
    }

    /// Goes on in a new block, which this gives, if `condition` holds.
    pub(super) fn go_on_if(&mut self, condition: Value, otherwise: Block) -> Block {
        let onward = self.builder.create_block();
        self.builder.ins().brif(condition, onward, [], otherwise, []);
        self.builder.switch_to_block(onward);
        onward
    }

    fn exit_block(&mut self, exit: Exit) -> Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        self.exits.push((exit, self.state.line()));
        self.exit_blocks.push(block);
        block
    }

    pub(super) fn leave(&mut self, exit: Exit) {
        let block = self.exit_block(exit);
        self.builder.ins().jump(block, []);
    }

    pub(super) fn guard_exit(&mut self, reason: &str) -> Block {
        self.exit_block(Exit::Guard(reason.into()))
    }

    /// Bails unless `condition` holds. `otherwise` says what has happened then.
    pub(super) fn guard(&mut self, condition: Value, otherwise: &str) {
        if self.known(condition).is_none_or(|known| known == 0) {
            let block = self.guard_exit(otherwise);
            self.go_on_if(condition, block);
        }
    }

    pub(super) fn guard_that(&mut self, order: IntCC, a: Value, b: Value, otherwise: &str) {
        let holds = self.compare_ints(order, a, b);
        self.guard(holds, otherwise);
    }

    pub(super) fn fill_exits(&mut self) {
        for (number, block) in (0..).zip(std::mem::take(&mut self.exit_blocks)) {
            self.builder.switch_to_block(block);
            let head = self.head(Tag::Bail, number);
            self.builder.ins().return_(&[head, head]);
        }
    }

    pub(super) fn load(&mut self, address: Value, offset: i32) -> Value {
        self.builder.ins().load(I64, MemFlagsData::trusted(), address, offset)
    }

    pub(super) fn store(&mut self, words: [Value; 2], address: Value, offset: i32) {
        self.builder.ins().store(MemFlagsData::trusted(), words[0], address, offset);
        self.builder.ins().store(MemFlagsData::trusted(), words[1], address, offset + 8);
    }

    /// The datum that lies `number` places after `address`.
    pub(super) fn load_datum(
        &mut self,
        address: Value,
        number: usize,
        guess: Option<Shape>,
    ) -> Symbol {
        let offset = number as i32 * DATUM_BYTES;
        Symbol::boxed([self.load(address, offset), self.load(address, offset + 8)], None, guess)
    }

    pub(super) fn head(&mut self, tag: Tag, length: usize) -> Value {
        self.constant(tag as i64 | (length as i64) << Datum::LENGTH_SHIFT)
    }

    pub(super) fn has_tag(&mut self, head: Value, tag: Tag) -> Value {
        let own = self.builder.ins().ireduce(I8, head);
        self.builder.ins().icmp_imm_u(IntCC::Equal, own, tag as i64)
    }

    /// How many bytes a boxed string has, or items another boxed value.
    /// A dict has two for each entry.
    pub(super) fn stored_length(&mut self, boxed: &Symbol) -> Value {
        let [head, payload] = boxed.words();
        match boxed.tag() {
            Some(Tag::Str | Tag::Bytes | Tag::Tuple) => {
                self.builder.ins().ushr_imm_u(head, Datum::LENGTH_SHIFT)
            }
            _ => self.load(payload, Container::LENGTH),
        }
    }

    /// The address of item number `index` of a boxed tuple or container.
    pub(super) fn address_of(&mut self, boxed: &Symbol, index: Value) -> Value {
        let [_, payload] = boxed.words();
        let start = if boxed.tag() == Some(Tag::Tuple) {
            payload
        } else {
            self.load(payload, Container::START)
        };
        let offset = self.builder.ins().imul_imm_s(index, i64::from(DATUM_BYTES));
        self.builder.ins().iadd(start, offset)
    }

    /// The value of a datum whose tag is certain.
    #[allow(clippy::wrong_self_convention)]
    pub(super) fn from_words(&mut self, words @ [_, payload]: [Value; 2], shape: Shape) -> Symbol {
        match shape.tag {
            Tag::None => Kind::None.into(),
            Tag::Bool => Symbol::bool(self.builder.ins().ireduce(I8, payload)),
            Tag::Int => Symbol::int(payload),
            Tag::Float => {
                Symbol::float(self.builder.ins().bitcast(F64, MemFlagsData::new(), payload))
            }
            tag => Symbol::boxed(words, Some(tag), Some(shape)),
        }
    }

    /// The words of a datum for `symbol`. A tuple is put in the arena.
    #[allow(clippy::wrong_self_convention)]
    pub(super) fn to_words(&mut self, symbol: &Symbol) -> Flow<[Value; 2]> {
        let payload = match &symbol.kind {
            Kind::Boxed(_) => return Ok(symbol.words()),
            Kind::None => self.constant(0),
            Kind::Bool => self.builder.ins().uextend(I64, symbol.register()),
            Kind::Int => symbol.register(),
            Kind::Float => self.builder.ins().bitcast(I64, MemFlagsData::new(), symbol.register()),
            Kind::Tuple => {
                let address = self.room(symbol.parts.len())?;
                self.store_all(&symbol.parts, address)?;
                address
            }
            Kind::Unknown(_) | Kind::Namespace(_) => {
                return unsupported(format!("uses {}", symbol.label()));
            }
            _ => return unsupported(format!("keeps {}", symbol.label())),
        };
        Ok([self.head(symbol.tag().unwrap_or(Tag::None), symbol.parts.len()), payload])
    }

    fn store_all(&mut self, symbols: &[Symbol], address: Value) -> Flow {
        for (number, symbol) in (0..).zip(symbols) {
            let words = self.to_words(symbol)?;
            self.store(words, address, number * DATUM_BYTES);
        }
        Ok(())
    }

    /// `symbol` as it is in memory.
    pub(super) fn boxed(&mut self, symbol: &Symbol) -> Flow<Symbol> {
        Ok(Symbol::boxed(self.to_words(symbol)?, symbol.tag(), symbol.shape()))
    }

    pub(super) fn call_helper(&mut self, name: &str, arguments: &[Symbol]) -> Flow<Symbol> {
        let Some(helper) = library::helpers(name).iter().find(|own| own.arity == arguments.len())
        else {
            return unsupported(format!("calls {}", public_name(name)));
        };
        let bytes = DATUM_BYTES as u32 * arguments.len().max(1) as u32;
        let slot = self.builder.create_sized_stack_slot(StackSlotData::new(
            StackSlotKind::ExplicitSlot,
            bytes,
            3,
        ));
        let address = self.builder.ins().stack_addr(I64, slot, 0);
        self.store_all(arguments, address)?;

        let mut signature = Signature::new(self.builder.func.signature.call_conv);
        signature.params = vec![AbiParam::new(I64); 2];
        signature.returns = vec![AbiParam::new(I64); 2];
        let signature = self.builder.import_signature(signature);
        let function = self.constant((helper.address)().expose_provenance() as i64);
        let call = self.builder.ins().call_indirect(signature, function, &[self.runtime, address]);
        let words = [0, 1].map(|index| self.builder.inst_results(call)[index]);

        let has_answered =
            self.builder.ins().icmp_imm_u(IntCC::NotEqual, words[0], Tag::Bail as i64);
        self.guard(has_answered, &format!("{} needs CPython for these values", public_name(name)));
        Ok(match (helper.shape)() {
            Some(shape) => self.from_words(words, shape),
            None => Symbol::boxed(words, None, guess_result(arguments)),
        })
    }
}

/// A helper without one type of result gives a part of its first argument, or the like of it.
fn guess_result(arguments: &[Symbol]) -> Option<Shape> {
    let first = arguments.first()?.shape()?;
    match first.tag {
        Tag::Dict => first.part(1),
        Tag::List | Tag::Tuple | Tag::Group => first.part(0),
        _ => Some(first),
    }
}

/// A builtin's name as users know it.
pub fn public_name(name: &str) -> &str {
    match name {
        "primitive.room" => "making so many values",
        "primitive.poll" => "a very long loop",
        _ => name.strip_prefix("primitive.").unwrap_or(name),
    }
}
