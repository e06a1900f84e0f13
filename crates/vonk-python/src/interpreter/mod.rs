//! Live objects and unboxed rows: turning values into them and back.
//!
//! An object that outlasts a call is kept as a `Py`, which is safe on any thread. Code that the
//! engine calls back attaches to the interpreter, which is cheap since a task is attached already.

pub mod boxing;
pub mod chain;
pub mod class;
pub mod convert;
pub mod errors;
pub mod ffi;
pub mod fork;
pub mod frozen;
pub mod functions;
pub mod group;
pub mod key;
pub mod keyed;
pub mod live;
pub mod mutability;
pub mod order;
pub mod owned_file;
pub mod partition_iterator;
mod pickling;
mod size;
mod split;
pub mod unboxed;
