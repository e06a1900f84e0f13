//! Calls.
//! A function in Python gets a frame, and a builtin is an intrinsic, a helper or in the prelude.

use std::rc::Rc;

use cranelift_codegen::ir::InstBuilder;

use super::emit::public_name;
use super::intrinsics::{self, Lowered};
use super::state::Frame;
use super::symbol::{Kind, Same, Symbol};
use super::{Flow, Stop, Translator, unsupported};
use crate::library;
use crate::program::Code;

const MOST_FRAMES: usize = 32;

/// The names of the last arguments.
type Names = Vec<Rc<str>>;

impl Translator<'_, '_> {
    /// Under the arguments lie the function, and either a filler or the first argument.
    pub(super) fn call_from_stack(&mut self, arguments: Vec<Symbol>, names: Names) -> Flow {
        let mut all = self.state.pop_many(2);
        all.retain(|symbol| symbol.kind != Kind::Null);
        let function = all.remove(0);
        self.call(function, [all, arguments].concat(), names)
    }

    /// Pushes the result, or a frame that will.
    pub(super) fn call(
        &mut self,
        mut function: Symbol,
        mut arguments: Vec<Symbol>,
        names: Names,
    ) -> Flow {
        match function.kind.clone() {
            Kind::Builtin(name) => self.apply(&name, arguments, names),
            Kind::Function(code, keywords) => {
                self.enter(code, &function.parts, &keywords, arguments, &names)
            }
            Kind::Partial(own_names) => {
                let own_named = function.parts.split_off(function.parts.len() - own_names.len());
                let named = arguments.split_off(arguments.len() - names.len());
                if own_names.iter().any(|own| names.contains(own)) {
                    return unsupported("overrides a keyword of a partial");
                }
                let inner = function.parts.remove(0);
                self.call(
                    inner,
                    [function.parts, arguments, own_named, named].concat(),
                    [own_names, names].concat(),
                )
            }
            _ => unsupported(format!("calls {}", function.label())),
        }
    }

    pub(super) fn is_defined(&self, name: &str) -> bool {
        intrinsics::is_method(name)
            || !library::helpers(name).is_empty()
            || (self.source.prelude)(name).is_some()
    }

    /// Calls the builtin `name`.
    pub(super) fn apply(&mut self, name: &str, arguments: Vec<Symbol>, names: Names) -> Flow {
        if let Some((owner, _)) = name.split_once('.')
            && intrinsics::is_type(owner)
            && !(arguments.len() > names.len() && self.typed(&arguments[0])?.type_name() == owner)
        {
            return unsupported(format!("calls {name} on another type"));
        }
        if names.is_empty() {
            let has_helper = library::helpers(name).iter().any(|own| own.arity == arguments.len());
            let result = match self.intrinsic(name, &arguments)? {
                Some(Lowered::Value(result)) => Some(result),
                Some(Lowered::Call(name, arguments)) => return self.apply(&name, arguments, names),
                None if has_helper => {
                    // A helper that can change a list has a name that says so.
                    if name.starts_with("list.") || name.starts_with("primitive.list_") {
                        self.expect_changes();
                    }
                    Some(self.call_helper(name, &arguments)?)
                }
                None => None,
            };
            if let Some(result) = result {
                self.state.push(result);
                return Ok(());
            }
        }
        let Some(function) = (self.source.prelude)(name) else {
            if let Some((owner, operator)) =
                name.strip_suffix("__").and_then(|own| own.split_once(".__"))
            {
                let operand = arguments.first().map_or(owner.into(), Symbol::label);
                return unsupported(format!("uses the operator {operator} on {operand}"));
            }
            let how = if self.is_defined(name) { " with these arguments" } else { "" };
            return unsupported(format!("calls {}{how}", public_name(name)));
        };
        let function = self.object(&function)?;
        self.call(function, arguments, names)
    }

    /// `parts` and `keywords` are those of a [`Kind::Function`].
    fn enter(
        &mut self,
        code: Same<Code>,
        parts: &[Symbol],
        keywords: &[Rc<str>],
        arguments: Vec<Symbol>,
        names: &[Rc<str>],
    ) -> Flow {
        if self.state.frames.len() >= MOST_FRAMES {
            return unsupported("nests its calls too deeply");
        }
        let mismatch = || unsupported("calls a function with arguments that do not fit");
        let Some(mut variables) = self.bind(&code, arguments, names)? else { return mismatch() };
        let body = &code.body;
        let [defaults, closure, keyword_defaults] = [0, 1, 2].map(|index| &parts[index].parts);
        for (index, variable) in
            variables.iter_mut().enumerate().filter(|(_, own)| own.kind == Kind::Unbound)
        {
            let default = match index < body.positional {
                true => {
                    (index + defaults.len()).checked_sub(body.positional).map(|at| &defaults[at])
                }
                false => keywords
                    .iter()
                    .position(|own| *own == body.variables[index])
                    .map(|at| &keyword_defaults[at]),
            };
            let Some(default) = default else { return mismatch() };
            *variable = default.clone();
        }
        variables.resize(body.variables.len() - closure.len(), Kind::Unbound.into());
        variables.extend_from_slice(closure);
        self.state.frames.push(Frame {
            code,
            at: 0,
            variables,
            stack: Vec::new(),
            generator: None,
        });
        Ok(())
    }

    /// The parameters, of which those without an argument are unbound. `None` if CPython would raise.
    fn bind(
        &mut self,
        code: &Code,
        mut arguments: Vec<Symbol>,
        names: &[Rc<str>],
    ) -> Flow<Option<Vec<Symbol>>> {
        let body = &code.body;
        let named = arguments.split_off(arguments.len() - names.len());
        let surplus = arguments.split_off(arguments.len().min(body.positional));
        let mut parameters = arguments;
        parameters.resize(body.positional + body.keyword_only, Kind::Unbound.into());
        let mut surplus_named = Vec::new();
        for (name, value) in names.iter().zip(named) {
            match (body.positional_only..parameters.len())
                .find(|&index| body.variables[index] == *name)
            {
                Some(index) if parameters[index].kind == Kind::Unbound => parameters[index] = value,
                None if body.has_varkeywords => {
                    surplus_named.extend([self.lasting_text(name), value])
                }
                _ => return Ok(None),
            }
        }
        if body.has_varargs {
            parameters.push(Symbol::tuple(surplus));
        } else if !surplus.is_empty() {
            return Ok(None);
        }
        if body.has_varkeywords {
            parameters.push(self.call_helper("primitive.dict", &[Symbol::tuple(surplus_named)])?);
        }
        Ok(Some(parameters))
    }

    pub(super) fn return_from_frame(&mut self) -> Flow {
        let result = self.state.pop();
        if self.state.frames.len() == 1 {
            let words = self.to_words(&result)?;
            self.builder.ins().return_(&words);
            return Err(Stop::Done);
        }
        let frame = self.state.frames.pop().expect("there are two");
        match frame.generator {
            Some(place) => self.end_iteration(place),
            None => self.state.push(result),
        }
        if frame.code.flow().has_many_returns {
            self.join();
            return Err(Stop::Done);
        }
        Ok(())
    }
}
