//! Operators on unboxed numbers.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::symbol::{Kind, Symbol};
use super::{Flow, Translator, unsupported};

const TOO_LARGE: &str = "an integer needs more than 64 bits";
const BY_ZERO: &str = "divides by zero";

pub fn is_number(symbol: &Symbol) -> bool {
    matches!(symbol.kind, Kind::Bool | Kind::Int | Kind::Float)
}

/// The conditions of a comparison, by its name in `operator`.
pub fn comparison(name: &str) -> Option<(IntCC, FloatCC)> {
    Some(match name {
        "eq" => (IntCC::Equal, FloatCC::Equal),
        "ne" => (IntCC::NotEqual, FloatCC::NotEqual),
        "lt" => (IntCC::SignedLessThan, FloatCC::LessThan),
        "le" => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        "gt" => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        "ge" => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        _ => return None,
    })
}

impl Translator<'_, '_> {
    /// An integer or a bool, as an integer.
    pub(super) fn as_int(&mut self, symbol: &Symbol) -> Flow<Value> {
        match self.typed(symbol)?.kind {
            Kind::Int => Ok(symbol.register()),
            Kind::Bool => Ok(self.builder.ins().uextend(I64, symbol.register())),
            _ => unsupported(format!("uses {} as an integer", symbol.label())),
        }
    }

    pub(super) fn as_float(&mut self, number: &Symbol) -> Flow<Value> {
        if number.kind == Kind::Float {
            return Ok(number.register());
        }
        let whole = self.as_int(number)?;
        Ok(match self.known(whole) {
            Some(known) => self.builder.ins().f64const(known as f64),
            None => self.builder.ins().fcvt_from_sint(F64, whole),
        })
    }

    /// Python compares and divides integers exactly, so a cast must not round.
    fn as_exact_float(&mut self, number: &Symbol) -> Flow<Value> {
        const EXACT: i64 = 1 << 53;
        if number.kind == Kind::Int
            && self.known(number.register()).is_none_or(|known| !(0..EXACT).contains(&known))
        {
            let shifted = self.builder.ins().iadd_imm_s(number.register(), EXACT);
            let limit = self.constant(2 * EXACT);
            self.guard_that(
                IntCC::UnsignedLessThanOrEqual,
                shifted,
                limit,
                "an integer is too large for a float",
            );
        }
        self.as_float(number)
    }

    pub(super) fn compare_ints(&mut self, order: IntCC, a: Value, b: Value) -> Value {
        let holds = match (order, self.known(a), self.known(b)) {
            (IntCC::Equal, Some(a), Some(b)) => a == b,
            (IntCC::NotEqual, Some(a), Some(b)) => a != b,
            _ => return self.builder.ins().icmp(order, a, b),
        };
        self.constant_bool(holds).register()
    }

    pub(super) fn compare_numbers(
        &mut self,
        orders: (IntCC, FloatCC),
        a: &Symbol,
        b: &Symbol,
    ) -> Flow<Symbol> {
        Ok(Symbol::bool(if a.kind == Kind::Float || b.kind == Kind::Float {
            let (a, b) = (self.as_exact_float(a)?, self.as_exact_float(b)?);
            self.builder.ins().fcmp(orders.1, a, b)
        } else {
            let (a, b) = (self.as_int(a)?, self.as_int(b)?);
            self.compare_ints(orders.0, a, b)
        }))
    }

    fn unless_overflown(&mut self, (result, has_overflown): (Value, Value)) -> Value {
        let exit = self.guard_exit(TOO_LARGE);
        let onward = self.builder.create_block();
        self.builder.ins().brif(has_overflown, exit, [], onward, []);
        self.builder.switch_to_block(onward);
        result
    }

    pub(super) fn add_ints(&mut self, a: Value, b: Value) -> Value {
        let sum = self.builder.ins().sadd_overflow(a, b);
        self.unless_overflown(sum)
    }

    fn subtract_ints(&mut self, a: Value, b: Value) -> Value {
        let difference = self.builder.ins().ssub_overflow(a, b);
        self.unless_overflown(difference)
    }

    /// The binary operator `name` on two numbers.
    pub(super) fn calculate(&mut self, name: &str, a: &Symbol, b: &Symbol) -> Flow<Symbol> {
        if a.kind == Kind::Float || b.kind == Kind::Float {
            let (a, b) = (self.as_float(a)?, self.as_float(b)?);
            return self.calculate_floats(name, a, b);
        }
        if name == "truediv" {
            let (a, b) = (self.as_exact_float(a)?, self.as_exact_float(b)?);
            return self.calculate_floats(name, a, b);
        }
        let are_bools =
            a.kind == Kind::Bool && b.kind == Kind::Bool && matches!(name, "and" | "or" | "xor");
        let (a, b) = if are_bools {
            (a.register(), b.register())
        } else {
            (self.as_int(a)?, self.as_int(b)?)
        };
        let result = match name {
            "add" => self.add_ints(a, b),
            "sub" => self.subtract_ints(a, b),
            "mul" => {
                let product = self.builder.ins().smul_overflow(a, b);
                self.unless_overflown(product)
            }
            "floordiv" => self.divide_ints(a, b).0,
            "mod" => self.divide_ints(a, b).1,
            "and" => self.builder.ins().band(a, b),
            "or" => self.builder.ins().bor(a, b),
            "xor" => self.builder.ins().bxor(a, b),
            _ => {
                return self
                    .call_helper(&format!("primitive.int_{name}"), &[a, b].map(Symbol::int));
            }
        };
        Ok(if are_bools { Symbol::bool(result) } else { Symbol::int(result) })
    }

    /// The quotient, rounded down, and a remainder with the divisor's sign.
    fn divide_ints(&mut self, a: Value, b: Value) -> (Value, Value) {
        let zero = self.constant(0);
        if self.known(b).is_none_or(|divisor| divisor <= 0) {
            let least = self.constant(i64::MIN);
            self.guard_that(IntCC::NotEqual, b, zero, BY_ZERO);
            self.guard_that(IntCC::NotEqual, a, least, TOO_LARGE);
        }
        let toward_zero = self.builder.ins().sdiv(a, b);
        let taken = self.builder.ins().imul(toward_zero, b);
        let rest = self.builder.ins().isub(a, taken);
        // Negative exactly when there is a remainder whose sign is not the divisor's.
        let against = match self.known(b) {
            Some(1..) => rest,
            _ => {
                let signs = self.builder.ins().bxor(rest, b);
                self.builder.ins().select(rest, signs, zero)
            }
        };
        let borrow = self.builder.ins().sshr_imm_u(against, 63);
        let added = self.builder.ins().band(borrow, b);
        (self.builder.ins().iadd(toward_zero, borrow), self.builder.ins().iadd(rest, added))
    }

    fn calculate_floats(&mut self, name: &str, a: Value, b: Value) -> Flow<Symbol> {
        Ok(Symbol::float(match name {
            "add" => self.builder.ins().fadd(a, b),
            "sub" => self.builder.ins().fsub(a, b),
            "mul" => self.builder.ins().fmul(a, b),
            "truediv" => {
                let is_not_zero = self.truth(&Symbol::float(b))?;
                self.guard(is_not_zero, BY_ZERO);
                self.builder.ins().fdiv(a, b)
            }
            _ => {
                return self
                    .call_helper(&format!("primitive.float_{name}"), &[a, b].map(Symbol::float));
            }
        }))
    }

    /// `neg`, `pos`, `abs` or `invert`.
    pub(super) fn calculate_unary(&mut self, name: &str, number: &Symbol) -> Flow<Symbol> {
        match (name, &self.typed(number)?.kind) {
            ("neg", Kind::Float) => {
                return Ok(Symbol::float(self.builder.ins().fneg(number.register())));
            }
            ("abs", Kind::Float) => {
                return Ok(Symbol::float(self.builder.ins().fabs(number.register())));
            }
            ("pos", Kind::Float) => return Ok(number.clone()),
            ("invert", Kind::Bool) => return unsupported("inverts a bool, which warns"),
            _ => {}
        }
        let own = self.as_int(number)?;
        let zero = self.constant(0);
        Ok(Symbol::int(match name {
            "pos" => own,
            "invert" => self.builder.ins().bnot(own),
            "neg" => self.subtract_ints(zero, own),
            _ => {
                let negated = self.subtract_ints(zero, own);
                self.builder.ins().smax(own, negated)
            }
        }))
    }
}
