//! A compiled function. It learns types from the calls that bail, and is then compiled again.

#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use crate::bail::Bail;
use crate::captures::Captures;
use crate::host::Host;
use crate::machine::{Entry, MachineCode, TOO_VARIED};
use crate::program::Object;
use crate::runtime::{Datum, Runtime, Shape, Tag};
use crate::translate::{Exit, Profile, Source};

/// A function that needs more compilations than this meets too many types to gain by them.
const MOST_COMPILATIONS: usize = 32;
/// A process keeps the code of so many functions.
const MOST_FUNCTIONS: usize = 256;

/// The functions that a thread has compiled, by their descriptions.
pub struct Compiler {
    host: Rc<dyn Host>,
    functions: RefCell<HashMap<String, Rc<Function>>>,
    prelude: RefCell<HashMap<String, Option<Rc<Object>>>>,
}

struct Function {
    object: Object,
    arity: usize,
    /// The shapes of the first arguments and captures.
    guesses: RefCell<Option<(Vec<Shape>, Vec<Shape>)>>,
    profile: RefCell<Profile>,
    /// The latest is in use. The others may be too, further up the stack.
    versions: RefCell<Vec<MachineCode>>,
    entry: Cell<Entry>,
    is_pure: Cell<bool>,
    /// Why compiling has failed. It is not tried again.
    failure: OnceCell<Rc<str>>,
}

/// A function with what it has captured.
pub struct Kernel {
    compiler: Rc<Compiler>,
    function: Rc<Function>,
    pub(crate) captures: Arc<Captures>,
}

impl Compiler {
    /// A compiler for the Python that `host` stands for.
    pub fn new(host: Rc<dyn Host>) -> Rc<Self> {
        Rc::new(Self { host, functions: RefCell::default(), prelude: RefCell::default() })
    }

    /// The function that `description` gives in JSON, to be called with `arity` arguments.
    /// Nothing is compiled before the first call.
    pub fn kernel(
        self: &Rc<Self>,
        description: String,
        arity: usize,
        captures: Captures,
    ) -> Result<Kernel, Bail> {
        let mut functions = self.functions.borrow_mut();
        let function = match functions.get(&description) {
            Some(known) => known.clone(),
            None => {
                let object = serde_json::from_str(&description)
                    .map_err(|_| Bail::for_code("nests its functions too deeply"))?;
                if functions.len() >= MOST_FUNCTIONS {
                    functions.clear();
                }
                functions
                    .entry(description)
                    .or_insert(Rc::new(Function::new(object, arity)))
                    .clone()
            }
        };
        Ok(Kernel { compiler: self.clone(), function, captures: Arc::new(captures) })
    }

    fn prelude(&self, name: &str) -> Option<Rc<Object>> {
        let parse = |own: String| {
            Rc::new(serde_json::from_str(&own).expect("the prelude is described rightly"))
        };
        let mut known = self.prelude.borrow_mut();
        known.entry(name.into()).or_insert_with(|| self.host.prelude(name).map(parse)).clone()
    }
}

impl Function {
    fn new(object: Object, arity: usize) -> Self {
        extern "C" fn uncompiled<'h>(
            _: &Runtime<'h>,
            _: *const Datum<'h>,
            _: Datum<'h>,
            _: Datum<'h>,
        ) -> Datum<'h> {
            Datum::BAIL
        }
        Self {
            object,
            arity,
            guesses: RefCell::default(),
            profile: RefCell::default(),
            versions: RefCell::default(),
            entry: Cell::new(uncompiled),
            is_pure: Cell::new(false),
            failure: OnceCell::new(),
        }
    }
}

impl Kernel {
    /// Calls the function with as many of `arguments` as it takes. After a bail, nothing has changed.
    #[inline(always)]
    pub fn call<'h>(
        &'h self,
        rt: &Runtime<'h>,
        arguments: [Datum<'h>; 2],
    ) -> Result<Datum<'h>, Bail> {
        self.call_unbound(rt, arguments)
    }

    /// The function, if its code has no loop and calls no helper, and so needs no transaction.
    /// Unless a result [is light](Datum::is_light), [`Self::call`] must be asked instead.
    #[inline(always)]
    pub fn as_pure<'h>(&'h self, rt: &Runtime<'h>) -> Option<impl Fn([Datum<'h>; 2]) -> Datum<'h>> {
        let entry = self.function.is_pure.get().then(|| self.function.entry.get())?;
        let captures = self.captures.values.as_ptr().cast();
        Some(move |[first, second]: [Datum<'h>; 2]| entry(rt, captures, first, second))
    }

    /// The result may hold captured values, which the caller must keep for as long.
    #[inline(always)]
    pub(crate) fn call_unbound<'h>(
        &self,
        rt: &Runtime<'h>,
        arguments: [Datum<'h>; 2],
    ) -> Result<Datum<'h>, Bail> {
        let result = self.run(rt, arguments);
        if result.tag() == Tag::Bail { self.recover(rt, arguments, result) } else { Ok(result) }
    }

    #[inline(always)]
    fn run<'h>(&self, rt: &Runtime<'h>, [first, second]: [Datum<'h>; 2]) -> Datum<'h> {
        rt.begin();
        self.function.entry.get()(rt, self.captures.values.as_ptr().cast(), first, second)
    }

    /// Learns from bails, and calls again, for as long as that helps.
    #[cold]
    fn recover<'h>(
        &self,
        rt: &Runtime<'h>,
        arguments: [Datum<'h>; 2],
        mut result: Datum<'h>,
    ) -> Result<Datum<'h>, Bail> {
        while result.tag() == Tag::Bail {
            let exit = self
                .function
                .versions
                .borrow()
                .last()
                .map(|code| code.exits[result.length()].clone());
            let lesson = match exit {
                Some((Exit::Unexpected(site), line)) => {
                    // SAFETY: the call has left by such an exit.
                    let value = unsafe { rt.unexpected() };
                    Ok((Some((site, Shape::of(value))), line))
                }
                Some((Exit::Unsupported(reason), line)) => {
                    Err(Bail { reason, line, is_in_code: true })
                }
                Some((Exit::Guard(reason), line)) => Err(Bail { reason, line, is_in_code: false }),
                None => Ok((None, 0)),
            };
            rt.undo();
            let (lesson, line) = lesson?;
            self.compile(lesson, arguments).map_err(|reason| Bail {
                reason,
                line,
                is_in_code: true,
            })?;
            result = self.run(rt, arguments);
        }
        Ok(result)
    }

    fn compile(
        &self,
        lesson: Option<(u64, Shape)>,
        arguments: [Datum<'_>; 2],
    ) -> Result<(), Rc<str>> {
        let function = &*self.function;
        let mut versions = function.versions.borrow_mut();
        if let Some(failure) = function.failure.get() {
            return Err(failure.clone());
        }
        if versions.len() >= MOST_COMPILATIONS {
            return Err(TOO_VARIED.into());
        }
        let mut profile = function.profile.borrow_mut();
        if let Some((site, shape)) = lesson {
            profile.entry(site).or_default().push(shape);
        }
        let mut guesses = function.guesses.borrow_mut();
        // The first guesses stay, as the code that they led to has served so far.
        let (arguments, captures) = guesses.get_or_insert_with(|| {
            let captures = self.captures.values.iter().map(|&value| Shape::of(value));
            (
                arguments[..function.arity].iter().map(|&value| Shape::of(value)).collect(),
                captures.collect(),
            )
        });
        let prelude = &|name: &str| self.compiler.prelude(name);
        let source =
            Source { function: &function.object, arguments, captures, profile: &profile, prelude };
        let code = MachineCode::of(&source)
            .map_err(|reason| function.failure.get_or_init(|| reason.into()).clone())?;
        function.is_pure.set(code.is_pure);
        function.entry.set(versions.push_mut(code).entry);
        Ok(())
    }
}
