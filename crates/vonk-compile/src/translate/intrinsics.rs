//! The builtins that the translator knows itself, as they are short or work on its own symbols.

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;

use super::symbol::{Kind, Side, Symbol};
use super::{Exit, Flow, Stop, Translator, unsupported};
use crate::runtime::Tag;

/// What a call of a builtin comes to.
pub enum Lowered {
    Value(Symbol),
    /// A call of another builtin.
    Call(String, Vec<Symbol>),
}

impl From<Symbol> for Lowered {
    fn from(value: Symbol) -> Self {
        Self::Value(value)
    }
}

pub fn call(name: &str, arguments: &[Symbol]) -> Lowered {
    Lowered::Call(name.into(), arguments.into())
}

/// A call of `owner`'s special method for the operator `name`.
pub fn method(owner: &Symbol, name: &str, arguments: &[Symbol]) -> Lowered {
    call(&format!("{}.__{name}__", owner.type_name()), arguments)
}

pub fn is_type(name: &str) -> bool {
    matches!(
        name,
        "bool"
            | "int"
            | "float"
            | "str"
            | "bytes"
            | "tuple"
            | "list"
            | "dict"
            | "set"
            | "range"
            | "NoneType"
    )
}

pub fn is_method(name: &str) -> bool {
    matches!(name, "dict.keys" | "dict.values" | "dict.items")
}

impl Translator<'_, '_> {
    pub(super) fn intrinsic(&mut self, name: &str, arguments: &[Symbol]) -> Flow<Option<Lowered>> {
        if let Some(name) = name.strip_prefix("operator.") {
            return self.operator(name, arguments);
        }
        let view = |side| Symbol::with_parts(Kind::View(side), arguments).into();
        Ok(Some(match (name, arguments) {
            ("bool", [_]) => call("operator.truth", arguments),
            ("abs", [_]) => call("operator.abs", arguments),
            ("pow", [_, _]) => call("operator.pow", arguments),
            ("pow", [_, _, _]) => call("primitive.pow_mod", arguments),
            ("int" | "float" | "str" | "tuple", [value])
                if value.tag().is_some_and(|tag| tag.name() == name) =>
            {
                value.clone().into()
            }
            ("float", [number @ Symbol { kind: Kind::Int, .. }]) => {
                Symbol::float(self.as_float(number)?).into()
            }
            ("len", [value]) => self.length(value)?,
            ("iter", [iterable]) => self.iterate(iterable)?.into(),
            ("range", [_] | [_, _] | [_, _, _]) => self.range(arguments)?.into(),
            ("slice", [_, _, _]) => Symbol::with_parts(Kind::Slice, arguments).into(),
            ("type", [value]) => Symbol::builtin(self.exact_type(value)?).into(),
            ("isinstance", [value, class]) => {
                let is_instance = is_subclass(self.exact_type(value)?, class)?;
                self.constant_bool(is_instance).into()
            }
            ("dict.keys", [_]) => view(Side::Keys),
            ("dict.values", [_]) => view(Side::Values),
            ("dict.items", [_]) => view(Side::Items),
            ("dict_keys.__contains__", [view, key]) => {
                call("dict.__contains__", &[view.parts[0].clone(), key.clone()])
            }
            ("frozenset.__contains__", [set, key]) => {
                call("primitive.has_member", &[set.parts[0].clone(), key.clone()])
            }
            ("primitive.collect", [list, item]) => self.collect(list, item)?.into(),
            ("primitive.items", [value]) if self.has_items(value)? => value.clone().into(),
            ("primitive.items", [_]) => call("primitive.gather", arguments),
            ("primitive.is_a", [value, class]) => {
                let is_so = class.kind == Kind::Builtin(self.typed(value)?.type_name().into());
                self.constant_bool(is_so).into()
            }
            ("primitive.has_items", [value]) => {
                let has_items = self.has_items(value)?;
                self.constant_bool(has_items).into()
            }
            ("primitive.is_missing", [value]) => {
                self.constant_bool(value.kind == Kind::Missing).into()
            }
            ("primitive.is_iterator", [value]) => {
                self.constant_bool(matches!(value.kind, Kind::Place(_))).into()
            }
            ("primitive.thawed", [Symbol { kind: Kind::Frozen, parts, .. }]) => {
                parts[0].clone().into()
            }
            ("primitive.thawed", [value]) => value.clone().into(),
            ("primitive.bounds", [range]) => {
                Symbol::tuple(range.registers.iter().copied().map(Symbol::int).collect::<Vec<_>>())
                    .into()
            }
            ("primitive.bail", []) => {
                self.leave(Exit::Guard("a builtin needs CPython for these values".into()));
                return Err(Stop::Done);
            }
            _ => return Ok(None),
        }))
    }

    fn length(&mut self, value: &Symbol) -> Flow<Lowered> {
        let length = match self.typed(value)?.kind {
            Kind::Tuple => self.constant(value.parts.len() as i64),
            Kind::View(_) => return self.length(&value.parts[0]),
            Kind::Boxed(Some(Tag::Bytes | Tag::Tuple | Tag::List | Tag::Group)) => {
                self.stored_length(value)
            }
            Kind::Boxed(Some(Tag::Dict | Tag::Set)) => {
                let items = self.stored_length(value);
                self.builder.ins().ushr_imm_u(items, 1)
            }
            _ => return Ok(method(value, "len", std::slice::from_ref(value))),
        };
        Ok(Symbol::int(length).into())
    }

    fn range(&mut self, arguments: &[Symbol]) -> Flow<Symbol> {
        let given = arguments.iter().map(|own| self.as_int(own)).collect::<Flow<Vec<_>>>()?;
        let mut bounds = [0, 0, 1].map(|default| self.constant(default));
        let zero = bounds[0];
        bounds[usize::from(given.len() == 1)..][..given.len()].copy_from_slice(&given);
        self.guard_that(IntCC::NotEqual, bounds[2], zero, "a range has a step of zero");
        Ok(Symbol::with_registers(Kind::Range, bounds))
    }

    fn exact_type<'s>(&self, value: &'s Symbol) -> Flow<&'s str> {
        match self.typed(value)?.type_name() {
            name if is_type(name) => Ok(name),
            _ => unsupported(format!("asks for the type of {}", value.label())),
        }
    }
}

fn is_subclass(own: &str, class: &Symbol) -> Flow<bool> {
    match &class.kind {
        Kind::Builtin(name) if is_type(name) => {
            Ok(own == &**name || (own, &**name) == ("bool", "int"))
        }
        Kind::Tuple => {
            class.parts.iter().try_fold(false, |found, class| Ok(found | is_subclass(own, class)?))
        }
        _ => unsupported(format!("calls isinstance with {}", class.label())),
    }
}
