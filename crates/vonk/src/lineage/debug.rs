//! The lineage as text, in the layout of Spark's `toDebugString`.

use std::collections::HashSet;
use std::fmt::Write;

use vonk_events::RddId;

use super::Lineage;

/// Indenting without end would make the text grow as the square of the number of shuffles.
const DEEPEST_INDENT: usize = 40;

impl Lineage {
    /// A line for each RDD, and a deeper level across each shuffle. Shapes must be resolved.
    pub fn debug_string(&self, root: RddId) -> String {
        let mut text = String::new();
        let mut shown = HashSet::new();
        let mut stack = vec![(root, 0, true)];
        while let Some((id, level, begins_stage)) = stack.pop() {
            let node = &self[id];
            let indent = "   ".repeat(DEEPEST_INDENT.min(level));
            let margin = match (begins_stage, indent.get(2..)) {
                (true, None) => format!("({}) ", self.shape(id).partitions),
                (true, Some(indent)) => format!("{indent}+-({}) ", self.shape(id).partitions),
                (false, _) => format!("{indent} |  "),
            };
            let name = node.name.as_ref().map(|name| format!("{name} ")).unwrap_or_default();
            let storage =
                node.cache.as_ref().map(|(level, _)| level.to_string()).unwrap_or_default();
            let _ = write!(text, "{margin}{name}{}[{id}] at {} [{storage}]", node.kind, node.scope);

            if shown.insert(id) {
                let mapped = node.shuffles.iter().flat_map(|&writer| &self[writer].parents);
                stack.extend(mapped.rev().map(|&parent| (parent, level + 1, true)));
                stack.extend(node.parents.iter().rev().map(|&parent| (parent, level, false)));
            } else if node.dependencies().next().is_some() {
                text.push_str(" (as above)");
            }
            text.push('\n');
        }
        text.pop();
        text
    }
}
