//! The targets, each beside the hand-written queue: as a table, or with `--json` as one object.

use std::time::Duration;

use bench::{Contender, Note, Ours, RUNTIMES, WORKLOADS, median};
use serde_json::json;

const SAMPLES: usize = 7;

fn numbers(program: &str, arguments: &str) -> Vec<f64> {
    let output = bench::sibling(program)
        .args(arguments.split(' '))
        .stderr(std::process::Stdio::inherit())
        .output()
        .expect("it has been built");
    serde_json::from_slice(&output.stdout).expect("the sample kept every promise")
}

/// The median of each number of each sample. They take turns, so that all meet the same noise.
fn medians<const N: usize>(cases: [String; N]) -> [Vec<f64>; N] {
    let samples: Vec<_> = (0..SAMPLES).map(|_| cases.each_ref().map(|case| numbers("sample", case))).collect();
    std::array::from_fn(|case| {
        (0..samples[0][case].len()).map(|n| median(samples.iter().map(|all| all[case][n]))).collect()
    })
}

fn side_by_side(runtime: &str, measure: &str) -> [Vec<f64>; 2] {
    medians(["ours", "baseline"].map(|who| format!("{who} {runtime} {measure}")))
}

/// How often the runtime's thread wakes in the 35 seconds after a message, which is past the watchdog's next look.
fn idle_wake_ups() -> u64 {
    let runtime = bench::runtime(RUNTIMES[0]);
    let (metrics, (stop, stopped)) = (runtime.metrics(), tokio::sync::oneshot::channel::<()>());
    let one_message = async {
        let (queue, referee) = bench::set_up::<Ours>(1, 1, false);
        queue.submit("session", Note::new(0, 0));
        referee.all_done().await;
        stopped.await
    };
    let thread = std::thread::spawn(move || runtime.block_on(one_message));
    let [before, after] = [1, 35].map(|seconds| {
        std::thread::sleep(Duration::from_secs(seconds));
        metrics.worker_park_unpark_count(0)
    });
    drop((stop, thread));
    (after - before) / 2
}

#[derive(Default)]
struct Table {
    rows: Vec<String>,
    object: serde_json::Map<String, serde_json::Value>,
}

impl Table {
    /// Gives the ratio.
    fn add(&mut self, key: String, measure: String, [ours, theirs]: [f64; 2], target: &str) -> f64 {
        let ratio = ours / theirs;
        self.rows.push(format!("| {measure} | {ours:.0} | {theirs:.0} | {ratio:.2} | {target} |"));
        self.object.insert(key, json!({"queue": ours, "baseline": theirs, "ratio": ratio}));
        ratio
    }

    /// Gives the ratio on the worse runtime.
    fn add_rates(&mut self, workload: &str, measure: &str, target: &str) -> f64 {
        let ratios = RUNTIMES.map(|runtime| {
            let rates = side_by_side(runtime, measure).map(|nanos| 1e6 / nanos[0]);
            let measure = format!("`{workload}`, {runtime}, thousand messages/s");
            self.add(format!("{workload}_{runtime}"), measure, rates, target)
        });
        ratios[0].min(ratios[1])
    }
}

fn main() {
    let wake_ups = std::thread::spawn(idle_wake_ups);
    let mut table = Table::default();

    let chat = table.add_rates("chat", "chat 256000", "1.5 or more");
    table.add_rates("chat-deliver", "chat-deliver 256000", "1.5 or more");
    let [spread, hot, _] = WORKLOADS.map(|(_, sessions, rounds)| format!("burst {sessions} {rounds}"));
    let spread = table.add_rates("spread", &spread, "1 or more");
    table.add_rates("hot", &hot, "0.8 or more");

    let [ours, theirs] = ["ours", "baseline"].map(|who| numbers("memory", who));
    let waiting = [ours[0], theirs[0]];
    let memory = table.add("waiting_bytes".into(), "Bytes per waiting session".into(), waiting, "0.25 or less");
    table.add("idle_bytes".into(), "Bytes left per session once idle".into(), [ours[1], theirs[1]], "0");

    for runtime in RUNTIMES {
        let tails = side_by_side(runtime, "submit 256000").map(|nanos| nanos[0]);
        table.add(format!("submit_p999_{runtime}"), format!("`submit`, p99.9, {runtime}, ns"), tails, "1 or less");
    }
    for runtime in RUNTIMES {
        let [ours, theirs] = side_by_side(runtime, "latency 1000");
        for (index, rank) in ["p50", "p99"].into_iter().enumerate() {
            let measure = format!("Submit to start, {rank}, {runtime}, ns");
            table.add(format!("latency_{rank}_{runtime}"), measure, [ours[index], theirs[index]], "");
        }
    }
    let growth = RUNTIMES.map(|runtime| {
        let [many, few] = medians([1_000_000, 100_000].map(|sessions| format!("ours {runtime} burst {sessions} 1")));
        many[0] / few[0]
    });
    let growth = growth[0].max(growth[1]);
    let wake_ups = wake_ups.join().expect("it does not panic");

    let Table { rows, mut object } = table;
    if std::env::args().any(|argument| argument == "--json") {
        let ratios =
            [("chat_ratio", chat), ("throughput_ratio", spread), ("memory_ratio", memory), ("scale_ratio", growth)];
        object.extend(ratios.map(|(key, ratio)| (key.into(), json!(ratio))));
        object.insert("idle_wake_ups".into(), json!(wake_ups));
        return println!("{}", json!(object));
    }
    println!("| Measure | Queue | Baseline | Ratio | Target |\n|---|--:|--:|--:|---|\n{}", rows.join("\n"));
    println!("| Cost per message, 1,000,000 sessions against 100,000 | | | {growth:.2} | 1.5 or less |");
    println!("| Wake-ups of an idle queue in 35 s | {wake_ups} | | | 0 |");
}
