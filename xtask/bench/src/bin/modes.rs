//! What each mode costs and gains on one seeded chat workload, on the core's virtual clock.
//!
//! Each of 2,000 conversations has a request, and up to three corrections that follow 1 to 12 seconds apart.
//! A turn needs 1 to 4 rounds of a 3-second model call and a 4-second tool call, then one model call to
//! answer. A steer at the last seam costs one more. A correction is seen when a model call begins with it.

use std::collections::BTreeSet;

use fastrand::Rng;
use queue_core::{Action, Ending, Event, Machine, Message, Mode, RunId, Settings, Time};

const CONVERSATIONS: u64 = 2000;
const MODEL_MS: u64 = 3000;
const TOOL_MS: u64 = 4000;

#[derive(Default)]
struct Tally {
    model_calls: u64,
    replies: u64,
    /// Seconds from each correction's arrival until it was seen.
    delays: Vec<f64>,
}

/// A run, the rounds that it has left, and when its current call ends.
struct Active(RunId, u8, u64);

fn converse(mode: Mode, seed: u64, tally: &mut Tally) {
    let (mut rng, mut machine) = (Rng::with_seed(seed), Machine::new(Settings::default().with_mode(mode)));
    let gaps: Vec<_> = (0..rng.u8(..4)).map(|_| rng.u64(1000..=12_000)).collect();
    let mut arrivals: Vec<u64> = (0..=gaps.len()).rev().map(|count| gaps[..count].iter().sum()).collect();
    let (mut active, mut unseen): (Option<Active>, BTreeSet<u64>) = Default::default();
    while let Some(now) =
        [arrivals.last().copied(), active.as_ref().map(|run| run.2), machine.next_deadline().map(Time::as_millis)]
            .into_iter()
            .flatten()
            .min()
    {
        let mut events = vec![Event::Tick];
        if let Some(at) = arrivals.pop_if(|at| *at == now) {
            unseen.extend((at > 0).then_some(at));
            events.push(Event::Message { message: Message::new("s", "").with_payload(at), tag: () });
        } else if let Some(Active(run, rounds, _)) = active.as_ref().filter(|run| run.2 == now) {
            events.push(Event::Seam { run: *run, last: *rounds == 0 });
        }
        while let Some(event) = events.pop() {
            let is_seam = matches!(event, Event::Seam { .. });
            let mut is_steered = false;
            for action in machine.handle(Time::from_millis(now), event) {
                if let Action::StartTurn { batch, .. } | Action::Inject { batch, .. } = &action {
                    let seen = batch
                        .all()
                        .iter()
                        .chain(batch.superseded())
                        .filter_map(|message| unseen.take(message.payload()));
                    tally.delays.extend(seen.map(|at| (now - at) as f64 / 1000.0));
                }
                match action {
                    Action::StartTurn { run, .. } => {
                        active = Some(Active(run, rng.u8(1..=4), now + MODEL_MS + TOOL_MS));
                        tally.model_calls += 1;
                    }
                    Action::Inject { .. } => is_steered = true,
                    Action::Abort { run, .. } => {
                        active = None;
                        events.push(Event::Finish { run, ending: Ending::Failed, lingering: false });
                    }
                    _ => {}
                }
            }
            match active.take_if(|_| is_seam) {
                Some(Active(run, 0, _)) if !is_steered => {
                    tally.replies += 1;
                    events.push(Event::Finish { run, ending: Ending::Completed, lingering: false });
                }
                Some(Active(run, rounds, _)) => {
                    active = Some(Active(
                        run,
                        rounds.saturating_sub(1),
                        now + MODEL_MS + if rounds > 1 { TOOL_MS } else { 0 },
                    ));
                    tally.model_calls += 1;
                }
                None => {}
            }
        }
    }
    assert!(unseen.is_empty(), "every correction is seen");
}

fn main() {
    println!(
        "| Mode | Model calls | Replies | Correction seen after, median | 95th percentile |\n|---|--:|--:|--:|--:|"
    );
    for mode in [Mode::Steer, Mode::Followup, Mode::Collect, Mode::Interrupt] {
        let mut tally = Tally::default();
        (0..CONVERSATIONS).for_each(|seed| converse(mode, seed, &mut tally));
        tally.delays.sort_by(f64::total_cmp);
        let [median, slow] = [50, 95].map(|percent| tally.delays[tally.delays.len() * percent / 100]);
        let [calls, replies] = [tally.model_calls, tally.replies].map(|total| total as f64 / CONVERSATIONS as f64);
        println!("| `{mode}` | {calls:.1} | {replies:.1} | {median:.1} s | {slow:.1} s |");
    }
}
