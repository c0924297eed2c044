//! Every operation of the tokio API, at a usual size and at ten times that, and the command line.

mod crowds;

use std::process::Stdio;
use std::time::{Duration, Instant};

use queue_tokio::*;

type Bot = Queue<(), ()>;
type Call = fn(&Bot, &str);

fn start(settings: Settings) -> Bot {
    Queue::builder(settings.with_debounce(Duration::ZERO)).reply().deliver(|_, _| async {}).agent(
        |_, turn| async move {
            std::hint::black_box(turn.prompt());
            turn.tool(tokio::task::yield_now()).await?;
            while let Some(steer) = turn.last_seam().await? {
                std::hint::black_box(steer.prompt());
            }
            Ok(())
        },
    )
}

/// Microseconds per message, from the first submit until the last outcome.
async fn traffic(settings: Settings, count: usize, sessions: usize, make: impl Fn(Message, usize) -> Message) -> f64 {
    let (queue, keys, started) = (start(settings), bench::keys(sessions), Instant::now());
    let message =
        |number| make(Message::new(&keys[number % sessions], "Please summarize that email, briefly."), number);
    for ticket in Vec::from_iter((0..count).map(|number| queue.submit(message(number)))) {
        ticket.await;
    }
    started.elapsed().as_secs_f64() * 1e6 / count as f64
}

/// Microseconds per call, while that many sessions wait with three messages each.
fn control(sessions: usize, calls: usize, call: impl Fn(&Bot, &str)) -> f64 {
    let mut settings = Settings::default().with_lane(lane::MAIN, 0);
    settings.stop_phrases = vec!["halt".into()];
    let (queue, keys) = (start(settings), bench::keys(sessions));
    for (key, id) in keys.iter().flat_map(|key| ["a", "b", "c"].map(|id| (key, id))) {
        queue.submit(Message::new(key, "text").with_id(id).with_group(key).with_expiry(Duration::from_hours(1)));
    }
    let started = Instant::now();
    (0..calls).for_each(|number| call(&queue, &keys[number * (sessions / calls)]));
    started.elapsed().as_secs_f64() * 1e6 / calls as f64
}

/// Microseconds per rate limit and retry, in a group of its own, while that many sessions wait.
async fn rate_limits(sessions: usize) -> f64 {
    let queue = Queue::builder(Settings::default().with_group("waiting", 0))
        .agent(|_, turn| async move { Err(turn.retry_after(Scope::Group, Duration::ZERO).into()) });
    bench::keys(sessions).iter().for_each(|key| drop(queue.submit(Message::new(key, "").with_group("waiting"))));
    let started = Instant::now();
    let tickets = Vec::from_iter(
        (0..1000).map(|number| queue.submit(Message::new(number.to_string(), "").with_group(number.to_string()))),
    );
    futures_util::future::join_all(tickets).await;
    started.elapsed().as_secs_f64() * 1e6 / 3000.0
}

/// Microseconds for the median of five runs. `FILE` stands for a file with that text.
fn command(arguments: &[&str], text: &str) -> f64 {
    let file = tempfile::NamedTempFile::new()
        .and_then(|file| std::fs::write(&file, text).map(|()| file))
        .expect("a file can be written");
    let arguments =
        arguments.iter().map(|&argument| if argument == "FILE" { file.path().as_os_str() } else { argument.as_ref() });
    bench::median((0..5).map(|_| {
        let started = Instant::now();
        let status =
            bench::sibling("queue-cli").args(arguments.clone()).stdin(Stdio::null()).stdout(Stdio::null()).status();
        assert!(status.expect("it has been built").success());
        started.elapsed().as_secs_f64() * 1e6
    }))
}

/// With an argument, only the rows that have it in their name are measured.
async fn row(name: &str, usual: usize, measure: impl AsyncFn(usize) -> f64) {
    if std::env::args().nth(1).is_some_and(|wanted| !name.contains(&wanted)) {
        return;
    }
    let mut cells = String::new();
    for size in [usual, usual * 10] {
        // For the tasks of the queue before to end.
        tokio::time::sleep(Duration::from_millis(100)).await;
        let micros = measure(size).await;
        cells += &format!(" {micros:.*} |", usize::from(micros < 100.0));
    }
    println!("| {name} | {usual} |{cells}");
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("| Operation | N | µs at N | µs at 10 N |\n|---|--:|--:|--:|");
    let (plain, followup) = (|message, _| message, || Settings::default().with_mode(Mode::Followup));
    for mode in [Mode::Steer, Mode::Followup, Mode::Collect, Mode::Interrupt] {
        row(&format!("A message in `{mode}`, 10 each for N sessions"), 2000, async |n| {
            traffic(Settings::default().with_mode(mode), n * 10, n, plain).await
        })
        .await;
    }
    for policy in [DropPolicy::Summarize, DropPolicy::Old, DropPolicy::New] {
        row(&format!("A message of a flood, `drop: {policy}`, cap N"), 200, async |n| {
            traffic(followup().with_cap(n).with_drop(policy), 50_000, 1, plain).await
        })
        .await;
        let of_many = |message: Message, number: usize| message.with_owner((number * 7919 % 5003).to_string());
        row(&format!("A message of a flood from 5,000 owners, `drop: {policy}`, cap N"), 200, async |n| {
            traffic(followup().with_cap(n).with_drop(policy), 50_000, 1, of_many).await
        })
        .await;
    }
    let addressed = |message: Message, number: usize| {
        message.with_id(number.to_string()).with_owner("ann").with_route(Route::new("slack").with_chat("C1"))
    };
    row("A message with an id, owner and route, N of them", 20_000, async |n| {
        traffic(followup(), n, n / 10, addressed).await
    })
    .await;
    let large = |bytes: usize| {
        move |message: Message, _| {
            Message::new(message.session(), "a line of forty bytes, give or take one\n".repeat(bytes / 40))
        }
    };
    row("A merged message of N bytes", 100_000, async |n| {
        traffic(Settings::default().with_mode(Mode::Collect), 200, 20, large(n)).await
    })
    .await;
    let by = &Requester::ADMIN;
    let second = |change| Command::Change(Pick::Position(2), change);
    let commands = [
        ("list", Command::List),
        ("edit", second(Change::Edit("new".into()))),
        ("remove", second(Change::Remove)),
        ("front", second(Change::MoveToFront)),
        ("now", second(Change::SteerNow)),
        ("hold", Command::Hold),
        ("resume", Command::Resume),
        ("stop", Command::Stop),
        ("reset", Command::ResetSession),
        ("settings", Command::Set(Overrides::NONE.with_cap(5))),
    ];
    for (name, command) in commands {
        let call = |queue: &Bot, key: &str| assert!(queue.command(key, "", by, command.clone()).is_ok());
        row(&format!("Command: {name}, N sessions waiting"), 10_000, async |n| control(n, 5000, call)).await;
    }
    let calls: [(&str, Call); 6] = [
        ("Cancel by id", |queue, key| assert!(queue.cancel(Target::id(key, "b"), &Requester::ADMIN).is_ok())),
        ("A submit with its receipt", |queue, key| {
            assert_eq!(queue.submit(Message::new(key, "x")).admission().name(), "waiting")
        }),
        ("A stop phrase", |queue, key| {
            assert_eq!(queue.submit(Message::new(key, "Halt!")).admission(), Admission::Command)
        }),
        ("Typing", |queue, key| queue.typing(key, &Requester::ADMIN)),
        ("One session's status", |queue, key| assert!(queue.session(key).is_some())),
        ("The totals", |queue, _| assert!(queue.status().waiting > 0)),
    ];
    for (name, call) in calls {
        row(&format!("{name}, N sessions waiting"), 10_000, async |n| control(n, 5000, call)).await;
    }
    row("A rate limit, N sessions waiting", 10_000, rate_limits).await;
    row("A reload, N sessions waiting", 10_000, async |n| {
        control(n, 5, |queue, _| queue.change_settings(|settings| settings))
    })
    .await;
    crowds::rows().await;
    let script = |n: usize| {
        (0..n / 2).map(|number| format!("send m{number} session={number}\nfinish m{number}\n")).collect::<String>()
    };
    row("`sim --json`, N steps", 2000, async |n| command(&["sim", "FILE", "--json"], &script(n))).await;
    let config =
        |n: usize| format!("{{ other: [{}], messages: {{ queue: {{ cap: 5 }} }} }}", "{ key: 'a value' },\n".repeat(n));
    row("`check`, N lines", 2000, async |n| command(&["check", "FILE"], &config(n))).await;
    row("The REPL's start and end, with a file of N lines", 200, async |n| command(&["--config", "FILE"], &config(n)))
        .await;
}
