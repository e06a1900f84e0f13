//! Checks on what outlasts a call. CPython could tell a copy from the container that it stands for.

use super::{Access, DEEPEST, Datum, Runtime, View};

/// Tuples may share their parts, so a small result could take very long to walk.
const MOST_VALUES: usize = 4 << 20;

impl<'h> Runtime<'h> {
    /// Accepts the result of the latest call if it is a tree, and holds nothing that was captured.
    #[inline(always)]
    pub fn give(&self, result: Datum<'h>) -> Option<()> {
        match result.view() {
            _ if result.is_scalar() => Some(()),
            View::Tuple([first, second]) if first.is_scalar() && second.is_scalar() => Some(()),
            _ => self.give_at(result, 0, &mut { MOST_VALUES }),
        }
    }

    fn give_at(&self, value: Datum<'h>, depth: u32, left: &mut usize) -> Option<()> {
        let stamp = self.context.stamp.get();
        let items = match value.view() {
            _ if depth > DEEPEST => return None,
            View::Tuple(items) => items,
            View::Set(set) if !set.is_ordered() => return None,
            View::Group(group) if group.access == Access::Fixed => return Some(()),
            _ => {
                let own = value.container()?;
                let is_first = own.access != Access::Captured && own.given.replace(stamp) != stamp;
                is_first.then(|| own.items())?
            }
        };
        *left = left.checked_sub(items.len())?;
        let mut inner = items.iter().filter(|item| !item.is_scalar());
        inner.try_for_each(|&item| self.give_at(item, depth + 1, left))
    }

    /// Accepts a value into a combiner's total. The containers in it were checked as they were filled.
    #[inline(always)]
    pub fn admit(&self, value: Datum<'h>) -> Option<()> {
        if value.is_scalar() || !self.context.keeps_total {
            return Some(());
        }
        admit_at(value, 0, &mut { MOST_VALUES })
    }

    #[inline(always)]
    pub(super) fn admit_all(&self, values: &[Datum<'h>]) -> Option<()> {
        if !self.context.keeps_total {
            return Some(());
        }
        values.iter().try_for_each(|&value| self.admit(value))
    }
}

fn admit_at(value: Datum<'_>, depth: u32, left: &mut usize) -> Option<()> {
    let View::Tuple(items) = value.view() else {
        return (value.container()?.access == Access::Owned).then_some(());
    };
    *left = left.checked_sub(items.len()).filter(|_| depth < DEEPEST)?;
    let mut inner = items.iter().filter(|item| !item.is_scalar());
    inner.try_for_each(|&item| admit_at(item, depth + 1, left))
}
