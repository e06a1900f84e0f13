//! The engine, through its public API. It is one binary, because linking is most of a test's cost.

mod caching;
mod errors;
mod jobs;
mod limits;
mod operators;
mod output;
mod real_files;
mod recovery;
mod reports;
mod scopes;
mod shipping;
mod stored_formats;
mod strategies;
mod support;
mod text;
mod text_input;
