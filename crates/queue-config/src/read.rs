//! Checks the gathered tree against the keys, and applies them.

use std::collections::BTreeMap;

use queue_core::text::nearest;

use crate::gather::Gatherer;
use crate::keys::{self, KEYS, RETIRED};
use crate::tree::{Node, Value};
use crate::value::{Complaint, Field, readable};
use crate::{Config, Error, Problem};

pub(crate) const MAX_PROBLEMS: usize = 20;

/// A value to apply: its place in `KEYS`, its key and the last part of that.
type Found<'a> = (usize, String, &'a str, &'a Node);

pub(crate) fn settings(tree: Node, Gatherer { env, warnings, .. }: Gatherer<'_>) -> Result<Config, Error> {
    let (mut found, mut problems) = (Vec::new(), Vec::new());
    walk("", &tree, &mut found, &mut problems);
    found.sort_by_key(|&(index, ..)| index);
    let mut config = Config { warnings, ..Config::default() };
    for (index, key, name, node) in found {
        let (field, set) = (Field { name, value: &node.value, env }, KEYS[index].1);
        match readable(name).and_then(|_| set(&field)) {
            Ok(change) => {
                config.settings = change(config.settings);
                config.origins.insert(key, node.spot.location());
            }
            Err(Complaint::Ignored(message)) => config.warnings.push(node.spot.problem(&key, message)),
            Err(Complaint::Error(message)) => report(&mut problems, || node.spot.problem(&key, message)),
        }
    }
    problems.sort_by(|a, b| (&a.location.file, a.location.position).cmp(&(&b.location.file, b.location.position)));
    if problems.is_empty() { Ok(config) } else { Err(Error { problems }) }
}

fn report(problems: &mut Vec<Problem>, problem: impl FnOnce() -> Problem) {
    problems.extend((problems.len() < MAX_PROBLEMS).then(problem));
}

fn walk<'a>(section: &str, node: &'a Node, found: &mut Vec<Found<'a>>, problems: &mut Vec<Problem>) {
    let members = match &node.value {
        Value::Object(members) => members,
        Value::Null if !section.is_empty() && keys::is_shared_section(section) => return,
        _ if keys::is_in_channels(section) => return,
        _ => return report(problems, || node.spot.problem(section, "this must be an object, in { }")),
    };
    let index_of = |key: &str| KEYS.iter().position(|(known, _)| *known == keys::pattern(key));
    let any_name = index_of(&keys::join(section, "*"));
    let mut channels = BTreeMap::new();
    for (name, member) in members {
        let mut key = keys::join(section, name);
        if section.ends_with("Channel") {
            key = keys::join(section, &name.to_lowercase());
            if channels.insert(key.clone(), &member.spot).is_some_and(|other| other.shares_file(&member.spot)) {
                report(problems, || member.spot.problem(&key, "this channel is named twice, in different case"));
            }
        }
        let is_known = keys::names_in(section).any(|known| known == name);
        if section == keys::CHANNELS {
            let first = found.len();
            walk(&key, member, found, problems);
            // What is found there is about that channel.
            found[first..].iter_mut().for_each(|found| found.2 = name);
        } else if let Some(index) = any_name.or(index_of(&key).filter(|_| is_known)) {
            found.push((index, key, name, member));
        } else if let Some((_, today)) = RETIRED.iter().find(|(retired, _)| *retired == key) {
            report(problems, || member.spot.problem(&key, format!("this key is retired: use {today}")));
        } else if is_known {
            walk(&key, member, found, problems);
        } else {
            report(problems, || member.spot.problem(&key, unknown_key(section, name)));
        }
    }
}

fn unknown_key(section: &str, name: &str) -> String {
    let home = crate::keys()
        .filter(|key| !keys::is_in_channels(key))
        .find(|key| key.trim_end_matches(".*").rsplit('.').next() == Some(name));
    let meant = home.map(|key| key.trim_end_matches(".*")).or_else(|| nearest(name, keys::names_in(section)));
    format!("this key is unknown: did you mean {}?", meant.unwrap_or_default())
}
