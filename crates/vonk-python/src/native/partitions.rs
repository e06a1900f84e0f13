//! Functions that take a whole partition.

use std::rc::Rc;

use pyo3::prelude::*;
use vonk::Result;

use super::caller::Caller;
use super::input::Input;
use crate::interpreter::chain::{Chain, Failed};
use crate::interpreter::partition_iterator::PartitionIterator;

/// The rest of `input`, for Python code that runs on `caller`'s clock.
pub fn iterator(caller: &Rc<Caller>, mut input: Input) -> PartitionIterator {
    let own = caller.clone();
    let rows = Chain::live(&caller.part, move |py| own.untimed(|| input.pull(py)));
    #[allow(unsafe_code)]
    // SAFETY: a step is opened only by a task, on the worker's thread for tasks.
    unsafe {
        PartitionIterator::new(rows)
    }
}

/// The function gets the partition's index and an iterator over its rows.
pub fn map_partition(py: Python<'_>, caller: Rc<Caller>, input: Input) -> Result<Chain> {
    let part = caller.part.clone();
    let rows = iterator(&caller, input);
    let items = caller.run(py, |function| {
        // PySpark takes a function that returns nothing as giving no rows.
        let items = Some(function.call1((part.index(), rows))?).filter(|own| !own.is_none());
        items.map(|items| Ok(items.try_iter()?.unbind())).transpose()
    });
    let items = items.or_else(|Failed| part.check_cancelled().map(|()| None))?;
    Ok(Chain::live(&part, move |py| {
        items.as_ref().map_or(Ok(None), |items| caller.next_item(items.bind(py)))
    }))
}
