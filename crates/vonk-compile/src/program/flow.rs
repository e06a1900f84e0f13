//! Where a body's paths meet, and which variables they still need.

use super::Op;

/// What follows from a body's jumps.
pub(crate) struct Flow {
    /// For each operation, which of the first 128 variables may still be read from there on.
    live: Vec<u128>,
    /// For each operation, whether paths meet there.
    pub is_join: Vec<bool>,
    pub has_many_returns: bool,
}

impl Flow {
    pub fn of(ops: &[(Op, u32)]) -> Self {
        let successors = |at: usize| {
            let (op, _) = &ops[at];
            op.falls_through().then_some(at + 1).into_iter().chain(op.target())
        };
        let mut arrivals = vec![0; ops.len() + 1];
        arrivals[0] = 1;
        (0..ops.len()).flat_map(successors).for_each(|next| arrivals[next] += 1);

        let bit = |variable: usize| 1u128.unbounded_shl(variable as u32);
        let mut live = vec![0; ops.len() + 1];
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (at, (op, _)) in ops.iter().enumerate().rev() {
                let later = successors(at).fold(0, |all, next| all | live[next]);
                let own = match *op {
                    Op::Store(variable) => later & !bit(variable),
                    Op::Load(variable) | Op::Take(variable) | Op::MakeCell(variable) => {
                        later | bit(variable)
                    }
                    Op::LoadCell(variable) | Op::StoreCell(variable) => later | bit(variable),
                    _ => later,
                };
                has_changed |= std::mem::replace(&mut live[at], own) != own;
            }
        }
        Self {
            live,
            is_join: arrivals.iter().map(|&count| count > 1).collect(),
            has_many_returns: ops.iter().filter(|(op, _)| matches!(op, Op::Return)).count() > 1,
        }
    }

    pub fn is_live(&self, at: usize, variable: usize) -> bool {
        variable >= 128 || self.live[at] >> variable & 1 == 1
    }
}
