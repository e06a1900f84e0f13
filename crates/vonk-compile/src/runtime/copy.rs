//! Deep copies, which keep a container that occurs twice as one.

use foldhash::HashMap;

use super::{Container, DEEPEST, Datum, Runtime, Tag, View};

/// Copies values of `'h` into an arena of `'t`.
struct Copier<'h, 't> {
    target: Runtime<'t>,
    reorders_sets: bool,
    copies: HashMap<*const Container<'h>, &'t Container<'t>>,
    /// Containers are filled later, so that no nesting of them can overflow the stack.
    unfilled: Vec<(Datum<'h>, &'t Container<'t>)>,
}

impl<'t> Runtime<'t> {
    /// A copy of `value` and of all its parts. It must hold no group and no opaque object.
    pub fn copy(&self, value: Datum<'_>) -> Option<Datum<'t>> {
        self.copy_as(value, false)
    }

    /// Like [`Self::copy`] and quicker, for a value that is known to be a tree, as rows are.
    #[inline(always)]
    pub fn copy_tree(&self, value: Datum<'_>) -> Option<Datum<'t>> {
        match value.view() {
            View::Int(number) => Some(number.into()),
            View::Float(number) => Some(number.into()),
            _ => self.copy_branch(value),
        }
    }

    fn copy_branch(&self, value: Datum<'_>) -> Option<Datum<'t>> {
        let all =
            |items: &[Datum<'_>]| self.slice_with(items.len(), |at| self.copy_tree(items[at]));
        match value.view() {
            View::Str(text) => self.text(text).map(Datum::from),
            View::Tuple(items) => Some(View::Tuple(all(items)?).into()),
            View::List(list) => Some(View::List(self.owned(all(list.items())?)?).into()),
            _ => self.copy(value),
        }
    }

    /// Python's `copy.deepcopy`, which fills a set anew, in an order that only CPython knows.
    pub(crate) fn deepcopy(&self, value: Datum<'_>) -> Option<Datum<'t>> {
        self.copy_as(value, true)
    }

    fn copy_as(&self, value: Datum<'_>, reorders_sets: bool) -> Option<Datum<'t>> {
        let mut copier = Copier {
            target: *self,
            reorders_sets,
            copies: HashMap::default(),
            unfilled: Vec::new(),
        };
        let copy = copier.begin(value, 0)?;
        while let Some((original, container)) = copier.unfilled.pop() {
            copier.fill(original, container)?;
        }
        Some(copy)
    }
}

impl<'h, 't> Copier<'h, 't> {
    fn begin(&mut self, value: Datum<'h>, depth: u32) -> Option<Datum<'t>> {
        let target = self.target;
        Some(match value.view() {
            View::None => Datum::NONE,
            View::Bool(truth) => truth.into(),
            View::Int(number) => number.into(),
            View::Float(number) => number.into(),
            View::Str(text) => target.text(text)?.into(),
            View::Bytes(bytes) => View::Bytes(target.concat(&[bytes])?).into(),
            View::Tuple(items) if depth <= DEEPEST => {
                View::Tuple(self.begin_all(items, depth + 1)?).into()
            }
            View::List(own) | View::Dict(own) | View::Set(own) => {
                let copy = match self.copies.get(&std::ptr::from_ref(own)) {
                    Some(&copy) => copy,
                    None => {
                        let copy = target.owned(&mut [])?;
                        self.copies.insert(own, copy);
                        self.unfilled.push((value, copy));
                        copy
                    }
                };
                value.with_container(copy)
            }
            View::Tuple(_) | View::Group(_) | View::Opaque(_) => return None,
        })
    }

    fn begin_all(&mut self, items: &[Datum<'h>], depth: u32) -> Option<&'t mut [Datum<'t>]> {
        let target = self.target;
        target.slice_with(items.len(), |index| self.begin(items[index], depth))
    }

    fn fill(&mut self, original: Datum<'h>, copy: &'t Container<'t>) -> Option<()> {
        let own = original.container()?;
        let items = self.begin_all(own.items(), 0)?;
        self.target.refill(copy, items)?;
        let is_reordered =
            self.reorders_sets && original.tag() == Tag::Set && own.entries().len() > 1;
        if is_reordered || !own.is_ordered() {
            self.target.lose_order(copy)?;
        }
        if original.tag() == Tag::List { Some(()) } else { self.target.index(copy) }
    }
}
