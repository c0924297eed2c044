//! Warns of keys that govern queueing in OpenClaw and have no effect here.

use crate::Problem;
use crate::read::MAX_PROBLEMS;
use crate::tree::{Node, Value};

const PER_AGENT: &str = "settings for one agent have no effect: set them under agents.defaults";
const PER_ACCOUNT: &str = "settings for one account have no effect: set channels.<name>.debounceMs";
const NOT_SUPPORTED: &str = "the queue does not support this setting, so it has no effect";

/// Each key, with `*` for any name or list index, and its warning.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("agents.list.*.subagents", PER_AGENT),
    ("agents.list.*.maxConcurrent", PER_AGENT),
    ("agents.list.*.timeoutSeconds", PER_AGENT),
    ("agents.list.*.heartbeat", NOT_SUPPORTED),
    ("agents.entries.*.subagents", PER_AGENT),
    ("agents.entries.*.maxConcurrent", PER_AGENT),
    ("agents.entries.*.timeoutSeconds", PER_AGENT),
    ("agents.entries.*.heartbeat", NOT_SUPPORTED),
    ("agents.defaults.heartbeat", NOT_SUPPORTED),
    ("channels.*.botLoopProtection", NOT_SUPPORTED),
    ("channels.*.accounts.*.botLoopProtection", NOT_SUPPORTED),
    ("channels.*.accounts.*.debounceMs", PER_ACCOUNT),
    ("cron.retry", NOT_SUPPORTED),
];

/// Adds a warning for each unsupported key at or below `key`, a member that the queue does not read.
pub(crate) fn warn(key: &str, node: &Node, warnings: &mut Vec<Problem>) {
    let depth = key.split('.').count();
    for (pattern, warning) in UNSUPPORTED {
        let parts: Vec<_> = pattern.split('.').collect();
        if let Some((prefix, rest)) = parts.split_at_checked(depth)
            && prefix.iter().zip(key.split('.')).all(|(part, name)| matches(part, name))
        {
            visit(key, node, rest, &mut |key, node| {
                warnings.extend((warnings.len() < MAX_PROBLEMS).then(|| node.spot.problem(key, *warning)));
            });
        }
    }
}

fn matches(part: &str, name: &str) -> bool {
    part == "*" || part == name
}

/// Calls `on_match` for each node that `pattern` leads to from `node`.
fn visit(key: &str, node: &Node, pattern: &[&str], on_match: &mut impl FnMut(&str, &Node)) {
    match (pattern, &node.value) {
        ([], _) => on_match(key, node),
        (["*", rest @ ..], Value::List(items)) => {
            for (index, item) in items.iter().enumerate() {
                visit_members(&format!("{key}[{index}]"), item, rest, on_match);
            }
        }
        (_, value) => visit_members(key, value, pattern, on_match),
    }
}

fn visit_members(key: &str, value: &Value, pattern: &[&str], on_match: &mut impl FnMut(&str, &Node)) {
    if let (Value::Object(members), [part, rest @ ..]) = (value, pattern) {
        for (name, member) in members.iter().filter(|(name, _)| matches(part, name)) {
            visit(&format!("{key}.{name}"), member, rest, on_match);
        }
    }
}
