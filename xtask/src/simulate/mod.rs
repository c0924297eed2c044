//! Drives the core with seeded random scripts, and checks its promises from the outside.

mod ledger;
mod model;
mod traffic;
mod trial;

use std::time::Instant;

use anyhow::bail;

use self::traffic::Traffic;
use self::trial::{Failure, Trial};

const STEPS_PER_SEED: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only this seed
    #[arg(long, conflicts_with_all = ["from", "seeds"])]
    seed: Option<u64>,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many seeds to run, at 1,000 steps each
    #[arg(long, default_value_t = 2000)]
    seeds: u64,
}

pub(crate) fn run(options: &Options) -> anyhow::Result<()> {
    let (first, count) = options.seed.map_or((options.from, options.seeds), |seed| (seed, 1));
    let (started, mut steps) = (Instant::now(), 0);
    for seed in (first..=u64::MAX).take(count as usize) {
        let (script, result) = explore(seed);
        if let Err(failure) = result {
            let (script, failure) = shrink(script, failure);
            let script = with_winding_down(&script);
            println!("# Seed {seed} breaks {failure}\n# Replay it with: queue-cli sim FILE\n{}", script.join("\n"));
            bail!("seed {seed} breaks {failure}");
        }
        steps += script.len();
    }
    println!("{steps} steps over {count} seeds kept every promise, in {:.1?}", started.elapsed());
    Ok(())
}

fn explore(seed: u64) -> (Vec<String>, Result<(), Failure>) {
    let (mut traffic, mut trial) = (Traffic::new(seed), Trial::new());
    let result = (0..STEPS_PER_SEED).try_for_each(|_| trial.play(traffic.next_line(&trial)));
    trial.conclude(result)
}

/// The lines that were played, up to the failure. Those that no longer make sense are left out.
fn replay(script: &[String]) -> Option<(Vec<String>, Failure)> {
    let mut trial = Trial::new();
    let result = script.iter().try_for_each(|line| trial.play(line.clone()));
    let (script, result) = trial.conclude(result);
    Some((script, result.err()?))
}

fn with_winding_down(script: &[String]) -> Vec<String> {
    let mut trial = Trial::new();
    let _ = script.iter().try_for_each(|line| trial.play(line.clone())).and_then(|()| trial.wind_down());
    trial.script
}

/// Removes ever smaller stretches of the script for as long as the same promise breaks.
fn shrink(mut script: Vec<String>, mut failure: Failure) -> (Vec<String>, Failure) {
    // A panic is a failure like any other, and has been shown once.
    std::panic::set_hook(Box::new(|_| {}));
    let mut stretch = script.len().div_ceil(2);
    while stretch > 0 {
        let length = script.len();
        for start in (0..length).step_by(stretch).rev() {
            let kept = script.iter().enumerate().filter(|(index, _)| !(start..start + stretch).contains(index));
            let candidate: Vec<_> = kept.map(|(_, line)| line.clone()).collect();
            if let Some(smaller) = replay(&candidate).filter(|(s, f)| s.len() < script.len() && f.rule == failure.rule)
            {
                (script, failure) = smaller;
            }
        }
        stretch = if script.len() < length && stretch == 1 { 1 } else { stretch / 2 };
    }
    (script, failure)
}

#[cfg(test)]
mod tests {
    use queue_cli::sim::Happening;
    use queue_core::Action;

    use super::*;

    #[test]
    fn the_first_seeds_keep_every_promise() {
        for seed in 0..120 {
            assert_eq!(explore(seed).1, Ok(()), "see `cargo xtask simulate --seed {seed}`");
        }
    }

    #[test]
    fn a_core_that_loses_an_outcome_is_caught() {
        let mut trial = Trial::new();
        trial.tamper = Some(|happening: &Happening| !matches!(happening.action, Action::End { .. }));
        let result = ["send A", "finish A"].into_iter().try_for_each(|line| trial.play(line.into()));
        assert_eq!(result.and_then(|()| trial.wind_down()).unwrap_err().rule, "P2");
    }

    fn broken_rule(hide: fn(&Happening) -> bool, script: &[&str]) -> &'static str {
        let mut trial = Trial::new();
        trial.tamper = Some(hide);
        let played = script.iter().try_for_each(|&line| trial.play(line.into()));
        played.and_then(|()| trial.wind_down()).unwrap_err().rule
    }

    #[test]
    fn a_core_that_loses_a_reply_is_caught() {
        // Nor is it given up, or deleted from the list of those that were.
        let shown = |happening: &Happening| {
            !matches!(happening.action, Action::Deliver { .. } | Action::NotDelivered { .. } | Action::Called(_))
        };
        assert_eq!(broken_rule(shown, &["outlet host", "send A", "finish A"]), "P9");
    }

    #[test]
    fn a_core_that_runs_a_message_again_after_a_crash_is_caught() {
        let shown = |happening: &Happening| !matches!(happening.action, Action::Return(_));
        assert_eq!(
            broken_rule(shown, &["outlet host", "restart", "send A", "finish A retry=1s", "restart", "wait 2s"]),
            "P3"
        );
    }

    #[test]
    fn a_core_that_overlaps_runs_is_caught() {
        let mut trial = Trial::new();
        trial.tamper =
            Some(|happening: &Happening| !matches!(happening.action, Action::Finished { .. } | Action::End { .. }));
        let script = ["send A", "send B", "wait 1s", "finish A"];
        assert_eq!(script.into_iter().try_for_each(|line| trial.play(line.into())).unwrap_err().rule, "P1");
    }
}
