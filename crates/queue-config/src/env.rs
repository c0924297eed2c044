//! `${NAME}` in strings, by OpenClaw's rules.

pub(crate) type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) fn process(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Replaces `${NAME}` and `${NAME:-fallback}`. Names are in upper case, and `$${NAME}` stands for itself.
pub(crate) fn substitute(text: &str, env: Env<'_>) -> Result<String, String> {
    let mut pieces = text.split("${");
    let mut result = pieces.next().unwrap_or_default().to_owned();
    let mut is_escaped = result.ends_with('$');
    for piece in pieces {
        match variable(piece) {
            Some(_) if is_escaped => result.extend(["{", piece]),
            Some((name, fallback, rest)) => {
                let value = env(name).filter(|value| !value.is_empty()).or(fallback.map(str::to_owned));
                let missing = || format!("the environment variable {name} is not set, or is empty");
                result.extend([&value.ok_or_else(missing)?, rest]);
            }
            None => result.extend(["${", piece]),
        }
        is_escaped = piece.ends_with('$');
    }
    Ok(result)
}

/// The name, the fallback and what follows the closing brace.
fn variable(text: &str) -> Option<(&str, Option<&str>, &str)> {
    let (inside, rest) = text.split_once('}')?;
    let (name, fallback) = inside.split_once(":-").map_or((inside, None), |(name, fallback)| (name, Some(fallback)));
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    is_name.then_some((name, fallback, rest))
}
