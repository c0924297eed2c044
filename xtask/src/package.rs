//! Uses the crates as a stranger would: from their packages, and from a git URL.

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn check(sh: &Shell) -> anyhow::Result<()> {
    let (root, outside) = (sh.current_dir(), tempfile::tempdir()?);
    let example = &crate::clients::first_example(sh, ".", "rust")?;
    let _shared_build = sh.push_env("CARGO_TARGET_DIR", root.join("target/outside"));
    let _small_build = sh.push_env("CARGO_PROFILE_DEV_DEBUG", "false");
    cmd!(sh, "cargo package --allow-dirty --no-verify").run()?;
    let _in_outside = sh.push_dir(outside.path());
    let mut patches = Vec::new();
    for folder in sh.read_dir(root.join("crates"))? {
        let name = folder.file_name().and_then(|name| name.to_str()).context("a crate has no name")?;
        cmd!(sh, "tar --extract --touch --file {root}/target/outside/package/{name}-{VERSION}.crate").run()?;
        let unpacked = outside.path().join(format!("{name}-{VERSION}"));
        ensure!(
            unpacked.join("LICENSE-MIT").exists() && unpacked.join("README.md").exists(),
            "{name} lacks its licence or README"
        );
        patches.extend(["--config".to_owned(), format!("patch.crates-io.{name}.path={unpacked:?}")]);
    }
    use_from(sh, example, &format!("version = {VERSION:?}"), &patches, &["--path", &format!("queue-cli-{VERSION}")])?;
    // A repository of its own, since the checkout may be shallow or have changes that are not committed.
    cmd!(sh, "git init --quiet --bare repository").run()?;
    let git = ["--git-dir=repository", "-c", "user.name=xtask", "-c", "user.email=", "-c", "commit.gpgsign=false"];
    cmd!(sh, "git {git...} --work-tree={root} add --all").run()?;
    cmd!(sh, "git {git...} --work-tree={root} commit --quiet --message=checkout").run()?;
    let url = format!("file://{}/repository", outside.path().display());
    use_from(sh, example, &format!("git = {url:?}"), &[], &["--locked", "--git", &url, "queue-cli"])
}

/// Runs the README's example in a new project, then installs and runs the binary.
fn use_from(sh: &Shell, example: &str, source: &str, patches: &[String], install: &[&str]) -> anyhow::Result<()> {
    let dependencies =
        format!("queue-tokio = {{ {source} }}\ntokio = {{ version = '1', features = ['macros', 'rt-multi-thread'] }}");
    sh.remove_path("bot")?;
    sh.write_file(
        "bot/Cargo.toml",
        format!("[package]\nname = 'bot'\nedition = '2024'\n[dependencies]\n{dependencies}\n"),
    )?;
    sh.write_file("bot/src/main.rs", example)?;
    let said = cmd!(sh, "cargo run --quiet --manifest-path bot/Cargo.toml {patches...}").read()?;
    ensure!(said.contains("summarize that email") && said.contains("in three sentences"), "the example said: {said}");
    cmd!(sh, "cargo install --quiet --debug --force --root installed {patches...} {install...}").run()?;
    let binary = sh.current_dir().join("installed/bin/queue-cli");
    let said = cmd!(sh, "{binary} --agent exec -- tr a-z A-Z").stdin("hello").read()?;
    ensure!(said.contains("agent: HELLO"), "the installed binary said: {said}");
    Ok(())
}
