//! Operators on values of any type. Each is named as in the module `operator`.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::arithmetic::{comparison, is_number};
use super::intrinsics::{Lowered, call, method};
use super::symbol::{Kind, Symbol};
use super::{Flow, Translator, unsupported};
use crate::runtime::Tag;

const BINARY: [&str; 12] = [
    "add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or",
    "xor",
];

impl Translator<'_, '_> {
    pub(super) fn operator(&mut self, name: &str, operands: &[Symbol]) -> Flow<Option<Lowered>> {
        let name = name.trim_end_matches('_');
        Ok(Some(match (name, operands) {
            ("truth", [a]) => Symbol::bool(self.truth(a)?).into(),
            ("not", [a]) => {
                let truth = self.truth(a)?;
                Symbol::bool(self.not(truth)).into()
            }
            ("neg" | "pos" | "abs" | "invert", [a]) => self.calculate_unary(name, a)?.into(),
            ("is", [a, b]) => Symbol::bool(self.is(a, b)?).into(),
            ("is_not", [a, b]) => {
                let is = self.is(a, b)?;
                Symbol::bool(self.not(is)).into()
            }
            ("getitem", [owner, index]) => self.subscript(owner, index)?,
            ("contains", [owner, _]) if self.has_items(owner)? => {
                call("primitive.contains", operands)
            }
            ("contains", [owner, _]) if owner.tag() == Some(Tag::Set) => {
                call("primitive.has_member", operands)
            }
            ("contains" | "setitem" | "delitem", [owner, ..]) => {
                method(self.typed(owner)?, name, operands)
            }
            (_, [a, b]) if let Some(orders) = comparison(name) => {
                match (&self.typed(a)?.kind, &self.typed(b)?.kind) {
                    _ if is_number(a) && is_number(b) => self.compare_numbers(orders, a, b)?.into(),
                    (Kind::Builtin(_), Kind::Builtin(_)) if name == "eq" => {
                        call("operator.is_", operands)
                    }
                    (Kind::Builtin(_), Kind::Builtin(_)) if name == "ne" => {
                        call("operator.is_not", operands)
                    }
                    _ => call(&format!("primitive.{name}"), operands),
                }
            }
            (_, [a, b]) if BINARY.contains(&name) => self.binary(name, a, b)?,
            (_, [a, b])
                if let Some(plain) =
                    name.strip_prefix('i').filter(|plain| BINARY.contains(plain)) =>
            {
                match self.typed(a)?.tag() {
                    Some(Tag::List | Tag::Dict | Tag::Set) => method(a, name, operands),
                    _ => self.binary(plain, a, b)?,
                }
            }
            _ => return Ok(None),
        }))
    }

    fn binary(&mut self, name: &str, a: &Symbol, b: &Symbol) -> Flow<Lowered> {
        Ok(match is_number(self.typed(a)?) {
            true if is_number(self.typed(b)?) => self.calculate(name, a, b)?.into(),
            true if name == "mul" => method(b, name, &[b.clone(), a.clone()]),
            _ => method(a, name, &[a.clone(), b.clone()]),
        })
    }

    /// Whether `symbol` is a tuple, a list or a group.
    pub(super) fn has_items(&self, symbol: &Symbol) -> Flow<bool> {
        Ok(matches!(self.typed(symbol)?.tag(), Some(Tag::Tuple | Tag::List | Tag::Group)))
    }

    pub(super) fn truth(&mut self, symbol: &Symbol) -> Flow<Value> {
        let size = match self.typed(symbol)?.kind {
            Kind::Bool => return Ok(symbol.register()),
            Kind::Float => {
                let zero = self.builder.ins().f64const(0.0);
                return Ok(self.builder.ins().fcmp(FloatCC::NotEqual, symbol.register(), zero));
            }
            Kind::Int => symbol.register(),
            Kind::None | Kind::Tuple => self.constant(symbol.parts.len() as i64),
            Kind::Function(..) | Kind::Partial(_) | Kind::Builtin(_) | Kind::Place(_) => {
                self.constant(1)
            }
            Kind::Boxed(tag) if tag != Some(Tag::Opaque) => self.stored_length(symbol),
            _ => return unsupported(format!("tests {}", symbol.label())),
        };
        let zero = self.constant(0);
        Ok(self.compare_ints(IntCC::NotEqual, size, zero))
    }

    /// Identity is known only for `None`, the bools and builtins.
    fn is(&mut self, a: &Symbol, b: &Symbol) -> Flow<Value> {
        let is_single =
            |symbol: &Symbol| matches!(symbol.kind, Kind::None | Kind::Bool | Kind::Builtin(_));
        let (single, other) = if is_single(b) { (b, a) } else { (a, b) };
        let is_same = match (&single.kind, &other.kind) {
            (Kind::None, Kind::Boxed(None)) => return Ok(self.has_tag(other.register(), Tag::None)),
            _ if !is_single(self.typed(single)?) && !is_single(self.typed(other)?) => {
                return unsupported("compares identities");
            }
            (Kind::Bool, Kind::Bool) => {
                return Ok(self.compare_ints(IntCC::Equal, a.register(), b.register()));
            }
            (
                Kind::Builtin(_),
                Kind::Unknown(_) | Kind::Namespace(_) | Kind::Boxed(Some(Tag::Opaque)),
            ) => {
                return unsupported("compares identities");
            }
            _ => single.kind == self.typed(other)?.kind,
        };
        Ok(self.constant_bool(is_same).register())
    }

    fn subscript(&mut self, owner: &Symbol, index: &Symbol) -> Flow<Lowered> {
        let tag = self.typed(owner)?.tag();
        if index.kind == Kind::Slice
            && matches!(tag, Some(Tag::Str | Tag::Bytes | Tag::Tuple | Tag::List))
        {
            let arguments = [std::slice::from_ref(owner), &index.parts].concat();
            let slice =
                self.call_helper(&format!("primitive.slice_{}", owner.type_name()), &arguments)?;
            return Ok(
                Symbol { guess: owner.shape().map(|shape| shape.of_any_length()), ..slice }.into()
            );
        }
        if !matches!(tag, Some(Tag::Tuple | Tag::List)) {
            return Ok(method(owner, "getitem", &[owner.clone(), index.clone()]));
        }
        let index = self.as_int(index)?;
        let known = self.known(index);
        let from_start =
            |index: i64| if index < 0 { index + owner.parts.len() as i64 } else { index };
        if let Some(item) = known.and_then(|index| owner.parts.get(from_start(index) as usize)) {
            return Ok(item.clone().into());
        }
        let owner = self.boxed(owner)?;
        let length = self.stored_length(&owner);
        let sign = self.builder.ins().sshr_imm_u(index, 63);
        let wrap = self.builder.ins().band(sign, length);
        let place = self.builder.ins().iadd(index, wrap);
        self.guard_that(IntCC::UnsignedLessThan, place, length, "an index is out of range");
        let address = self.address_of(&owner, place);
        Ok(self.load_datum(address, 0, owner.guess_part(known.unwrap_or(0) as usize)).into())
    }
}
