//! The clients in other languages: their checks, and their packages.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

const EXAMPLE_SAYS: &str = "Done with: summarize that email, in three sentences";

/// Installs the tools of both languages, and gives the folder of Python's.
pub(crate) fn install(sh: &Shell) -> anyhow::Result<PathBuf> {
    cmd!(sh, "npm ci").run()?;
    cmd!(sh, "npm run build --workspace queue-client").run()?;
    cmd!(sh, "python3 -m venv target/python").run()?;
    let bin = sh.current_dir().join("target/python/bin");
    cmd!(sh, "{bin}/pip install --quiet -r clients/python/requirements-dev.txt --editable clients/python").run()?;
    Ok(bin)
}

pub(crate) fn lint(sh: &Shell, bin: &Path) -> anyhow::Result<()> {
    cmd!(sh, "npm run lint").run()?;
    cmd!(sh, "npm run generate --workspace queue-client -- --check").run()?;
    cmd!(sh, "{bin}/ruff format --check --no-cache").run()?;
    cmd!(sh, "{bin}/ruff check --no-cache").run()?;
    let sources = ["clients/python/src", "clients/python/generate.py", "clients/python/bench.py", "examples/python"];
    cmd!(sh, "{bin}/mypy --strict --cache-dir target/mypy {sources...}").run()?;
    Ok(cmd!(sh, "{bin}/python clients/python/generate.py --check").run()?)
}

pub(crate) fn test(sh: &Shell, bin: &Path) -> anyhow::Result<()> {
    cmd!(sh, "cargo build --locked").run()?;
    cmd!(sh, "npm test --workspace queue-client").run()?;
    cmd!(sh, "{bin}/pytest --quiet clients/python").run()?;
    cmd!(sh, "cargo test --workspace --exclude bench --locked --test postgres -- --ignored client").run()?;
    try_packages(sh, &dist(sh, bin, "dev")?)
}

/// Builds the two wheels and the npm tarball, and gives their paths.
pub(crate) fn dist(sh: &Shell, bin: &Path, profile: &str) -> anyhow::Result<Vec<PathBuf>> {
    let out = sh.current_dir().join("target/dist");
    sh.remove_path(&out)?;
    cmd!(sh, "{bin}/maturin build --locked --profile {profile} -m crates/queue-cli/Cargo.toml --out {out}").run()?;
    cmd!(sh, "{bin}/python -m build --wheel --outdir {out} clients/python").run()?;
    cmd!(sh, "npm pack --workspace queue-client --pack-destination {out}").run()?;
    Ok(sh.read_dir(out)?)
}

/// Runs each README's first example as a stranger would, with nothing but the packages.
fn try_packages(sh: &Shell, packages: &[PathBuf]) -> anyhow::Result<()> {
    let (python, js) = (first_example(sh, "clients/python", "python")?, first_example(sh, "clients/typescript", "js")?);
    let (wheels, tarballs): (Vec<_>, Vec<_>) =
        packages.iter().partition(|path| path.extension() == Some("whl".as_ref()));
    let outside = tempfile::tempdir()?;
    let (_in_outside, bin) = (sh.push_dir(outside.path()), outside.path().join("venv/bin"));
    cmd!(sh, "python3 -m venv venv").run()?;
    cmd!(sh, "{bin}/pip install --quiet {wheels...}").run()?;
    // Without one, npm installs into the nearest folder above that has one.
    sh.write_file("package.json", "{}")?;
    // With the latest `ai`, which a peer range that lags behind would refuse.
    cmd!(sh, "npm install ai@latest {tarballs...}").run()?;
    sh.write_file("bot.py", python)?;
    sh.write_file("bot.mjs", js)?;
    for command in [cmd!(sh, "{bin}/python bot.py"), cmd!(sh, "node bot.mjs").env("QUEUE_CLI", bin.join("queue-cli"))] {
        let said = command.read()?;
        ensure!(said == EXAMPLE_SAYS, "the example said: {said}");
    }
    Ok(())
}

/// The first block in that language of the README in `folder`.
pub(crate) fn first_example(sh: &Shell, folder: &str, language: &str) -> anyhow::Result<String> {
    let readme = sh.read_file(format!("{folder}/README.md"))?;
    let block = readme.split(&format!("```{language}\n")).nth(1).and_then(|rest| rest.split("```").next());
    Ok(block.context("the README has no example")?.to_owned())
}
