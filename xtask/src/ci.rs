//! Every check, in the order in which failures are cheapest to find.

use xshell::{Shell, cmd};

const AGENTS: [&str; 3] = ["@openai/codex@0.177.4", "@earendil-works/pi-coding-agent@1.11.0", "opencode-ai@1.19.5"];

pub(crate) fn test(sh: &Shell) -> anyhow::Result<()> {
    cmd!(sh, "cargo test --workspace --exclude bench --locked").run()?;
    println!("All passed. Left out: PostgreSQL (`cargo xtask postgres`), the real agents (`cargo xtask agents`), and");
    println!("the clients, the page, the examples, the packages and the linters (`cargo xtask ci`).");
    Ok(())
}

pub(crate) fn all(sh: &Shell) -> anyhow::Result<()> {
    lint(sh)?;
    let python = crate::clients::install(sh)?;
    crate::clients::lint(sh, &python)?;
    cmd!(sh, "cargo xtask test").run()?;
    cmd!(sh, "cargo xtask simulate").run()?;
    postgres(sh)?;
    agents(sh, &[])?;
    cmd!(sh, "cargo build --locked").run()?;
    cmd!(sh, "npm test").run()?;
    cmd!(sh, "cargo test --locked --manifest-path examples/Cargo.toml").run()?;
    crate::clients::test(sh, &python)?;
    crate::package::check(sh)
}

fn lint(sh: &Shell) -> anyhow::Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    cmd!(sh, "cargo clippy --workspace --all-targets --all-features --locked -- -D warnings").run()?;
    // Each feature alone: the workspace as a whole turns them all on.
    for alone in [
        "queue-tokio",
        "queue-tokio --features metrics",
        "queue-cli --no-default-features",
        "queue-agents",
        "queue-sqlite",
        "queue-gateway",
    ] {
        let alone = alone.split(' ');
        cmd!(sh, "cargo clippy --locked --package {alone...} -- -D warnings").run()?;
    }
    cmd!(sh, "cargo doc --no-deps --all-features --locked").env("RUSTDOCFLAGS", "-D warnings").run()?;
    cmd!(sh, "cargo fmt --manifest-path examples/Cargo.toml --all --check").run()?;
    cmd!(sh, "cargo clippy --manifest-path examples/Cargo.toml --all-targets --locked -- -D warnings").run()?;
    let scripts = ["src/kit/keeper.sh", "tests/support/acp-agent.sh", "tests/support/app-server.sh"]
        .map(|it| format!("crates/queue-agents/{it}"));
    Ok(cmd!(sh, "shellcheck .ci/run {scripts...}").run()?)
}

/// The tests that start a server are ignored by default, and are in files of this name.
pub(crate) fn postgres(sh: &Shell) -> anyhow::Result<()> {
    Ok(cmd!(sh, "cargo test --workspace --exclude bench --locked --test postgres -- --ignored --skip client").run()?)
}

/// Runs the tests whose names hold one of `filters`, or all.
pub(crate) fn agents(sh: &Shell, filters: &[String]) -> anyhow::Result<()> {
    let folder = sh.current_dir().join("target/agents");
    let inherited = sh.var_os("PATH").unwrap_or_default();
    let own = [folder.join("node_modules/.bin")];
    let _path = sh.push_env("PATH", std::env::join_paths(own.into_iter().chain(std::env::split_paths(&inherited)))?);
    cmd!(sh, "npm install --prefix {folder} {AGENTS...}").run()?;
    let test = ["test", "--workspace", "--exclude", "bench", "--locked", "--test", "real"];
    cmd!(sh, "cargo {test...} --no-run").run()?;
    // A network namespace with only loopback, so that they can reach nothing but the scripted model.
    let as_root = (cmd!(sh, "id -u").read()? != "0").then_some("--map-root-user");
    let script = r#"ip link set lo up && exec "$@""#;
    let isolated = cmd!(
        sh,
        "unshare --net {as_root...} sh -c {script} sh cargo {test...} --offline -- --ignored --nocapture --test-threads=3 {filters...}"
    );
    Ok(isolated.run()?)
}
