//! One timing of one contender in a fresh process: `sample ours|baseline RUNTIME MEASURE SIZE...`.
//! It prints a list of nanoseconds.

use bench::chat::{self, Bot};
use bench::{Baseline, Contender, Ours};
use queue_tokio::Queue;

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let sizes: Vec<_> = arguments[3..].iter().map(|size| size.parse().expect("a size is a number")).collect();
    let sample = if arguments[0] == "ours" { sample::<Ours, Queue> } else { sample::<Baseline<_, _>, Baseline<_, _>> };
    println!("{:?}", sample(&arguments[1], &arguments[2], &sizes));
}

fn sample<C: Contender, B: Bot>(runtime: &str, measure: &str, sizes: &[usize]) -> Vec<f64> {
    let runtime = bench::runtime(runtime);
    let nanos = |time: std::time::Duration| time.as_nanos() as f64;
    match (measure, sizes) {
        ("chat" | "chat-deliver", &[messages]) => {
            let (took, _) = chat::time::<B>(&runtime, messages, measure == "chat-deliver", false);
            vec![nanos(took) / messages as f64]
        }
        ("submit", &[messages]) => {
            let (_, mut submits) = chat::time::<B>(&runtime, messages, false, true);
            submits.sort();
            vec![nanos(submits[messages * 999 / 1000])]
        }
        ("burst", &[sessions, rounds]) => {
            vec![nanos(bench::time::<C>(&runtime, sessions, rounds)) / (sessions * rounds) as f64]
        }
        ("latency", &[samples]) => {
            let sorted = bench::latencies::<C>(&runtime, samples);
            vec![nanos(sorted[samples / 2]), nanos(sorted[samples * 99 / 100])]
        }
        _ => panic!("there is no such measure"),
    }
}
