//! The classes and functions that the Python package calls.

pub mod context;
pub mod node;
pub mod numbers;
pub mod partitioner;
pub mod rdd;
pub mod sample;
pub mod scopes;
pub mod worker;
