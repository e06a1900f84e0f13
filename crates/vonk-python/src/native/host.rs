//! This interpreter, as the compiler sees it.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use pyo3::prelude::*;
use vonk_compile::{Character, Compiler, Host};

#[derive(Default)]
struct Interpreter {
    version: OnceCell<u8>,
    /// By the high bits of a code point, and then its low byte.
    characters: RefCell<Vec<Option<Box<[Option<&'static Character>; 256]>>>>,
}

thread_local! {
    static HOST: Rc<Interpreter> = Rc::default();
    static COMPILER: Rc<Compiler> = Compiler::new(host());
}

pub fn host() -> Rc<dyn Host> {
    HOST.with(Rc::clone)
}

pub fn compiler() -> Rc<Compiler> {
    COMPILER.with(Rc::clone)
}

fn ask_about(py: Python<'_>, code: char) -> PyResult<Character> {
    let facts = py.import("vonk._compile.steps")?.call_method1("character", (code,))?;
    let ([lower, upper, title, casefold], tests): (_, [bool; 8]) = facts.extract()?;
    let [is_alpha, is_decimal, is_digit, is_numeric, is_lower, is_upper, is_title, is_printable] =
        tests;
    Ok(Character {
        lower,
        upper,
        title,
        casefold,
        is_alpha,
        is_decimal,
        is_digit,
        is_numeric,
        is_lower,
        is_upper,
        is_title,
        is_printable,
    })
}

impl Host for Interpreter {
    fn version(&self) -> u8 {
        *self.version.get_or_init(|| Python::attach(|py| py.version_info().minor))
    }

    fn prelude(&self, name: &str) -> Option<String> {
        let describe = |py: Python<'_>| {
            py.import("vonk._compile.describe")?
                .call_method1("describe_builtin", (name,))?
                .extract()
        };
        Python::attach(describe).ok()?
    }

    fn character(&self, code: char) -> Option<&'static Character> {
        let (page, place) = (code as usize >> 8, code as usize & 0xff);
        if let Some(Some(known)) = self.characters.borrow().get(page)
            && known[place].is_some()
        {
            return known[place];
        }
        let character = &*Box::leak(Box::new(Python::attach(|py| ask_about(py, code)).ok()?));
        let mut pages = self.characters.borrow_mut();
        let count = pages.len().max(page + 1);
        pages.resize(count, None);
        pages[page].get_or_insert_with(|| Box::new([None; 256]))[place] = Some(character);
        Some(character)
    }
}
