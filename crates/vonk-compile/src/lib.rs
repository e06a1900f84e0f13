//! Compiles Python functions to native code, with Cranelift.
//!
//! The host describes a function's bytecode, and calls the [`Kernel`] with [`Datum`]s. A call has
//! no effects and never raises. Whatever would, or is not known here, makes it *bail*: its changes
//! are undone, and the host runs the same call on CPython.

mod bail;
mod captures;
mod host;
mod kernel;
mod library;
mod machine;
mod program;
mod runtime;
mod total;
mod translate;

pub use bail::Bail;
pub use captures::Captures;
pub use host::{Character, Host};
pub use kernel::{Compiler, Kernel};
pub use library::Sum;
pub use machine::FAULT;
pub use runtime::{Access, Arena, Container, Context, DEEPEST, Datum, Runtime, Tag, View};
pub use total::{Operand, Total};
