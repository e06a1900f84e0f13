//! What each operation does to the state.

use std::rc::Rc;
use std::sync::{LazyLock, Mutex};

use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::immediates::Ieee64;
use foldhash::HashSet;

use super::symbol::{Kind, Same, Symbol};
use super::{Flow, Stop, Translator, unsupported};
use crate::program::{Code, Object, Op};
use crate::runtime::Tag;

const MOST_PARTS: usize = 128;

impl Translator<'_, '_> {
    pub(super) fn execute(&mut self, code: &Code, op: &Op) -> Flow {
        // Paths that forked on a type meet again as soon as they have used it.
        let result = self.execute_alone(code, op);
        if result.is_ok() && std::mem::take(&mut self.state.has_forked) {
            self.join();
            return Err(Stop::Done);
        }
        result
    }

    fn execute_alone(&mut self, code: &Code, op: &Op) -> Flow {
        let state = &mut self.state;
        let unbound = |variable: usize| {
            unsupported(format!("reads {} before it is set", code.body.variables[variable]))
        };
        let pushed = match *op {
            Op::Object(number) => self.object(&code.objects[number])?,
            Op::Null => Kind::Null.into(),
            Op::Copy(depth) => state.peek(depth).clone(),
            Op::Swap(depth) => {
                let top = state.peek(1).clone();
                let deep = std::mem::replace(state.peek(depth), top);
                state.pop();
                deep
            }
            Op::Load(variable) => match &state.frame().variables[variable] {
                Symbol { kind: Kind::Unbound, .. } => return unbound(variable),
                value => value.clone(),
            },
            Op::Take(variable) => {
                std::mem::replace(&mut state.frame().variables[variable], Kind::Unbound.into())
            }
            Op::LoadCell(variable) => {
                let own = state.frame().variables[variable].clone();
                let cell =
                    if let Kind::Place(place) = own.kind { &state.places[place] } else { &own };
                match cell.parts.first() {
                    Some(value) if value.kind != Kind::Unbound => value.clone(),
                    _ => return unbound(variable),
                }
            }
            Op::Tuple(count) => {
                let tuple = Symbol::tuple(state.pop_many(count));
                // Tuples can double at each line, and every operation copies its symbols.
                if tuple.size() > MOST_PARTS { self.boxed(&tuple)? } else { tuple }
            }
            Op::Attribute(ref name) => {
                let owner = state.pop();
                self.attribute(&owner, name)?
            }
            Op::MakeFunction => match state.pop().kind {
                Kind::Code(code) => {
                    Symbol::with_parts(Kind::Function(code, Vec::new()), vec![Symbol::tuple([]); 3])
                }
                _ => return unsupported("makes a function of unknown code"),
            },
            Op::SetDefaults | Op::SetClosure => {
                let mut function = state.pop();
                let values = Some(state.pop()).filter(|values| values.kind == Kind::Tuple);
                let Some(values) = values else { return unsupported("has many defaults") };
                function.parts[usize::from(matches!(op, Op::SetClosure))] = values;
                function
            }
            _ => return self.execute_statement(code, op),
        };
        self.state.push(pushed);
        Ok(())
    }

    /// The operations that do not simply push one value.
    fn execute_statement(&mut self, code: &Code, op: &Op) -> Flow {
        let state = &mut self.state;
        match *op {
            Op::Pop => drop(state.pop()),
            Op::Store(variable) => state.frame().variables[variable] = state.pop(),
            Op::MakeCell(variable) => {
                let value = state.frame().variables[variable].clone();
                state.frame().variables[variable] =
                    state.place(Symbol::with_parts(Kind::Cell, [value]));
            }
            Op::StoreCell(variable) => match state.frame().variables[variable].kind {
                Kind::Place(place) => state.places[place].parts = vec![state.pop()],
                _ => return unsupported(format!("changes {}", code.body.variables[variable])),
            },
            Op::Call(count, ref names) => {
                let arguments = state.pop_many(count);
                self.call_from_stack(arguments, names.clone())?;
            }
            Op::CallUnpacked => match state.pop() {
                Symbol { kind: Kind::Tuple, parts, .. } => {
                    self.call_from_stack(parts, Vec::new())?
                }
                // The count must be known, so it is taken from the first row.
                other => match self.typed(&other)?.guess.as_ref().and_then(|guess| guess.length) {
                    Some(count) => {
                        let arguments = self.unpack(&other, count)?;
                        self.call_from_stack(arguments, Vec::new())?;
                    }
                    None => return unsupported("calls with * a sequence of unknown length"),
                },
            },
            Op::Apply(ref name, count) => {
                let arguments = state.pop_many(count);
                self.apply(name, arguments, Vec::new())?;
            }
            Op::Unpack(count) => {
                let sequence = state.pop();
                let items = self.unpack(&sequence, count)?;
                self.state.frame().stack.extend(items.into_iter().rev());
            }
            Op::Jump(target) => {
                self.count_round_to(target)?;
                self.state.frame().at = target;
            }
            Op::JumpIf(wanted, target) => {
                let tested = state.pop();
                let truth = self.truth(&tested)?;
                let stays = if wanted { self.not(truth) } else { truth };
                self.count_round_to(target)?;
                match self.known(stays) {
                    Some(0) => self.state.frame().at = target,
                    Some(_) => {}
                    None => self.fork(stays, |other| other.state.frame().at = target),
                }
            }
            Op::Next(depth, ..) => self.next(depth)?,
            Op::Generator => self.make_generator(),
            Op::Yield => self.suspend_generator(),
            Op::Return => self.return_from_frame()?,
            Op::Unsupported(ref what) => return unsupported(&**what),
            _ => unreachable!("every other operation pushes one value"),
        }
        Ok(())
    }

    /// Counts a round of a `while` loop. Iterators count their own.
    fn count_round_to(&mut self, target: usize) -> Flow {
        let frame = self.state.frame();
        if target >= frame.at || matches!(frame.code.body.ops[target], (Op::Next(..), _)) {
            return Ok(());
        }
        let one = self.constant(1);
        self.count_rounds(one)
    }

    pub(super) fn object(&mut self, object: &Object) -> Flow<Symbol> {
        Ok(match object {
            Object::None => Kind::None.into(),
            Object::Bool(truth) => self.constant_bool(*truth),
            Object::Int(number) => Symbol::int(self.constant(*number)),
            Object::Float(bits) => {
                Symbol::float(self.builder.ins().f64const(Ieee64::with_bits(*bits)))
            }
            Object::Str(text) => self.lasting_text(text),
            Object::Data(number) => {
                let guess = self.source.captures[*number].clone();
                self.load_datum(self.captures, *number, Some(guess))
            }
            Object::Frozen(number) => {
                Symbol::with_parts(Kind::Frozen, [self.object(&Object::Data(*number))?])
            }
            Object::Missing => Kind::Missing.into(),
            Object::Tuple(items) => Symbol::tuple(self.objects(items)?),
            Object::Slice(bounds) => Symbol::with_parts(Kind::Slice, self.objects(&**bounds)?),
            Object::Builtin(name) => Kind::Builtin(name.clone()).into(),
            Object::Code(code) => Kind::Code(Same(code.clone())).into(),
            Object::Function(function) => {
                let captured = |value| Symbol::with_parts(Kind::Captured, [value]);
                let closure = self.objects(&function.closure)?.into_iter().map(captured).collect();
                let keywords = &function.keyword_defaults;
                let parts =
                    [self.objects(&function.defaults)?, closure, self.objects(keywords.values())?];
                let kind =
                    Kind::Function(Same(function.code.clone()), keywords.keys().cloned().collect());
                Symbol::with_parts(kind, parts.map(Symbol::tuple))
            }
            Object::Partial(function, arguments, keywords) => {
                let (names, named): (_, Vec<_>) =
                    keywords.iter().map(|(name, own)| (name.clone(), own)).unzip();
                let parts =
                    self.objects([&**function].into_iter().chain(arguments).chain(named))?;
                Symbol::with_parts(Kind::Partial(names), parts)
            }
            Object::Namespace(namespace) => Kind::Namespace(Same(namespace.clone())).into(),
            Object::Unknown(name) => Kind::Unknown(name.clone()).into(),
            Object::Undefined(name) => {
                return unsupported(format!("uses {name}, which is not defined"));
            }
        })
    }

    fn objects<'o>(&mut self, objects: impl IntoIterator<Item = &'o Object>) -> Flow<Vec<Symbol>> {
        objects.into_iter().map(|object| self.object(object)).collect()
    }

    /// A string that is never freed, since a combiner's total may outlast the code.
    pub(super) fn lasting_text(&mut self, text: &str) -> Symbol {
        static TEXTS: LazyLock<Mutex<HashSet<&'static str>>> = LazyLock::new(Mutex::default);
        let mut texts = TEXTS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let text = texts.get(text).copied().unwrap_or_else(|| Box::leak(text.into()));
        texts.insert(text);
        let words = [
            self.head(Tag::Str, text.len()),
            self.constant(text.as_ptr().expose_provenance() as i64),
        ];
        Symbol::boxed(words, Some(Tag::Str), None)
    }

    fn attribute(&mut self, owner: &Symbol, name: &Rc<str>) -> Flow<Symbol> {
        let prefix = match &self.typed(owner)?.kind {
            Kind::Namespace(own) if let Some(value) = own.attributes.get(name) => {
                return self.object(value);
            }
            Kind::Builtin(own) => own,
            _ => owner.type_name(),
        };
        let full = format!("{prefix}.{name}");
        Ok(match owner.kind {
            Kind::Builtin(_) if prefix == "primitive" || self.is_defined(&full) => {
                Symbol::builtin(&full)
            }
            _ if owner.tag().is_some() && self.is_defined(&full) => Symbol::with_parts(
                Kind::Partial(Vec::new()),
                [Symbol::builtin(&full), owner.clone()],
            ),
            Kind::Unknown(_) | Kind::Namespace(_) => {
                return unsupported(format!("uses {}.{name}", owner.label()));
            }
            _ => return unsupported(format!("uses {full}")),
        })
    }

    fn unpack(&mut self, sequence: &Symbol, count: usize) -> Flow<Vec<Symbol>> {
        const MISMATCH: &str = "unpacks the wrong number of values";
        match self.typed(sequence)?.kind {
            Kind::Tuple if sequence.parts.len() == count => Ok(sequence.parts.clone()),
            Kind::Boxed(Some(Tag::Tuple | Tag::List | Tag::Group)) => {
                let length = self.stored_length(sequence);
                let wanted = self.constant(count as i64);
                self.guard_that(IntCC::Equal, length, wanted, MISMATCH);
                let first = self.constant(0);
                let start = self.address_of(sequence, first);
                Ok((0..count)
                    .map(|index| self.load_datum(start, index, sequence.guess_part(index)))
                    .collect())
            }
            Kind::Tuple => unsupported(MISMATCH),
            _ => unsupported(format!("unpacks {}", sequence.label())),
        }
    }
}
