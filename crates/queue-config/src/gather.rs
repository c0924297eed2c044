//! Follows `$include`, and keeps of each file only what is the queue's.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use queue_core::text::quoted;

use crate::env::{Env, substitute};
use crate::tree::{self, Node, Spot, Value};
use crate::{Location, Problem, keys};

const INCLUDE: &str = "$include";
const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILES: usize = 1000;
const MAX_BYTES: u64 = 16 << 20;

pub(crate) struct Gatherer<'a> {
    pub(crate) env: Env<'a>,
    pub(crate) warnings: Vec<Problem>,
    /// The files being read, outermost first, as they were named.
    chain: Vec<PathBuf>,
    files: usize,
    bytes: u64,
}

impl<'a> Gatherer<'a> {
    pub(crate) fn new(env: Env<'a>) -> Self {
        Self { env, files: 0, warnings: Vec::new(), chain: Vec::new(), bytes: 0 }
    }

    pub(crate) fn root_file(&mut self, path: &Path) -> Result<Node, Problem> {
        let nowhere = Location { file: path.display().to_string(), position: None };
        let text = self.read(path).map_err(|error| nowhere.problem("", format!("it cannot be read: {error}")))?;
        self.file(path, &text, "")
    }

    pub(crate) fn root_text(&mut self, name: &str, text: &str) -> Result<Node, Problem> {
        self.gather(tree::parse(name, text)?, "")
    }

    fn read(&mut self, path: &Path) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.bytes += File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64;
        self.files += 1;
        if self.bytes > MAX_BYTES || self.files > MAX_FILES {
            let limits = format!("a configuration may have {} MiB in {MAX_FILES} files at most", MAX_BYTES >> 20);
            return Err(io::Error::other(limits));
        }
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    }

    fn file(&mut self, path: &Path, text: &str, key: &str) -> Result<Node, Problem> {
        self.chain.push(path.to_owned());
        let node = self.gather(tree::parse(&path.display().to_string(), text)?, key);
        self.chain.pop();
        node
    }

    fn gather(&mut self, node: Node, key: &str) -> Result<Node, Problem> {
        let Node { spot, value: Value::Object(members) } = node else { return Ok(node) };
        let mut included: Option<Node> = None;
        let mut own: Vec<(String, Node)> = Vec::new();
        let mut first_lines = BTreeMap::<String, Spot>::new();
        for (name, member) in members {
            let inner_key = keys::join(key, &name);
            if let Some(line) = first_lines.get(&name).and_then(|first| first.location().position) {
                let message = format!("this key is also on line {}, and one would be ignored: merge the two", line.0);
                return Err(member.spot.problem(&inner_key, message));
            }
            let member_spot = member.spot.clone();
            if name == INCLUDE {
                included = match self.include_all(member, key) {
                    // Such a file often holds a channel's secrets, which the queue may be barred from.
                    Err(problem) if keys::is_in_channels(key) => {
                        self.warnings.push(problem);
                        None
                    }
                    found => found?,
                };
            } else if self.is_wanted(key, &name, &member.spot)? {
                let member = self.gather(member, &inner_key)?;
                // A section that holds nothing of the queue's may be repeated, as OpenClaw allows.
                if keys::is_shared_section(&inner_key) && matches!(&member.value, Value::Object(m) if m.is_empty()) {
                    continue;
                }
                own.push((name.clone(), member));
            } else {
                crate::unsupported::warn(&inner_key, &member, &mut self.warnings);
                continue;
            }
            first_lines.insert(name, member_spot);
        }
        Ok(match included {
            Some(included) if own.is_empty() => included,
            Some(Node { value: Value::Object(members), .. }) => Node { spot, value: merge_members(members, own) },
            Some(other) => {
                return Err(other.spot.problem(key, "a file that is included beside keys must hold an object"));
            }
            None => Node { spot, value: Value::Object(own) },
        })
    }

    /// In a section that other programs share, only the queue's keys are wanted, and slips of them are pointed out.
    fn is_wanted(&mut self, section: &str, name: &str, spot: &Spot) -> Result<bool, Problem> {
        if section == keys::CHANNELS
            || !keys::is_shared_section(section)
            || keys::names_in(section).any(|known| known == name)
        {
            return Ok(true);
        }
        let key = keys::join(section, name);
        if name.contains('.') && crate::keys().any(|known| known == key) {
            return Err(spot.problem(&key, "a key cannot have dots: put each part in an object of its own"));
        }
        for known in keys::names_in(section) {
            if known.eq_ignore_ascii_case(name) {
                return Err(spot.problem(&key, format!("keys depend on their case: did you mean {known}?")));
            }
            let is_near = name.len().abs_diff(known.len()) <= 1 && strsim::osa_distance(name, known) == 1;
            if is_near && self.warnings.len() < crate::read::MAX_PROBLEMS {
                self.warnings.push(spot.problem(&key, format!("the queue does not read this: did you mean {known}?")));
                break;
            }
        }
        Ok(false)
    }

    fn include_all(&mut self, Node { spot, value }: Node, key: &str) -> Result<Option<Node>, Problem> {
        let problem = |message: String| spot.problem(&keys::join(key, INCLUDE), message);
        let mut merged = None;
        for target in if let Value::List(targets) = value { targets } else { vec![value] } {
            let Value::String(target) = target else { return Err(problem("use a path, or a list of paths".into())) };
            let unreadable = |cause: String| problem(format!("{} cannot be included: {cause}", quoted(&target)));
            let path = substitute(&target, self.env).and_then(|target| self.locate(&target)).map_err(unreadable)?;
            let text = self.read(&path).map_err(|error| unreadable(error.to_string()))?;
            let node = self.file(&path, &text, key)?;
            merged = Some(match merged {
                Some(earlier) => merge(earlier, node),
                None => node,
            });
        }
        Ok(merged)
    }

    fn locate(&self, target: &str) -> Result<PathBuf, String> {
        let real = |path: &Path| path.canonicalize().map_err(|error| error.to_string());
        let folder = |file: &Path| file.parent().unwrap_or(file).to_owned();
        let (Some(root), Some(current)) = (self.chain.first(), self.chain.last()) else {
            return Err("this text is not in a file".into());
        };
        let path = folder(current).join(target);
        let real_path = real(&path)?;
        if !real_path.starts_with(real(&folder(root).join("."))?) {
            Err("it is not below the folder of the main file".into())
        } else if !real_path.is_file() {
            Err("it is not a file".into())
        } else if self.chain.iter().any(|open| real(open).is_ok_and(|open| open == real_path)) {
            Err("it would include itself".into())
        } else if self.chain.len() > MAX_INCLUDE_DEPTH {
            Err(format!("includes may be nested {MAX_INCLUDE_DEPTH} deep at most"))
        } else {
            Ok(path)
        }
    }
}

fn merge(earlier: Node, later: Node) -> Node {
    let value = match (earlier.value, later.value) {
        (Value::Object(earlier), Value::Object(later)) => merge_members(earlier, later),
        (_, later) => later,
    };
    Node { spot: later.spot, value }
}

/// Later members come last, so that they also win over a name that differs only in case.
fn merge_members(earlier: Vec<(String, Node)>, later: Vec<(String, Node)>) -> Value {
    let mut members: BTreeMap<String, (usize, Node)> = BTreeMap::new();
    for (order, (name, node)) in earlier.into_iter().chain(later).enumerate() {
        let node = match members.remove(&name) {
            Some((_, earlier)) => merge(earlier, node),
            None => node,
        };
        members.insert(name, (order, node));
    }
    let mut members: Vec<_> = members.into_iter().collect();
    members.sort_by_key(|(_, (order, _))| *order);
    Value::Object(members.into_iter().map(|(name, (_, node))| (name, node)).collect())
}
