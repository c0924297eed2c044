//! What one user's misuse costs the gateway in memory, and another user in time.

use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use serde_json::json;
use test_gateway::{Process, Socket};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

const PERIOD: Duration = Duration::from_secs(5);
const LARGE: usize = 4_000_000;

#[derive(Clone, Copy, Debug)]
enum Misuse {
    None,
    /// Has 40,000 messages waiting, and asks for their list on 20 sockets without pause.
    Lists,
    /// Opens 4,100 connections, and sends nothing.
    IdleConnections,
    /// On 64 sockets, asks for large answers and reads none.
    UnreadAnswers,
    /// On 64 sockets, sends 4 MB of a message and never the rest.
    UnfinishedMessages,
    /// On 64 sockets, sends a whole message of 4 MB, and stays.
    LargeMessages,
    /// Sends commands with names of 1,000 bytes, and takes no reply.
    LongNames,
}

async fn sockets(url: &str, token: &str) -> Vec<Socket> {
    join_all((0..64).map(|_| Socket::open(url, token))).await.into_iter().flatten().collect()
}

async fn fill(socket: &mut Socket) {
    for batch in 0..40 {
        let message = |number| json!({"sessionKey": format!("ann:{}", batch * 50 + number % 50), "message": "a".repeat(100), "follow": false});
        socket.call("chat.sendMany", json!({"messages": Vec::from_iter((0..1000).map(message))})).await;
    }
}

/// It goes on until it is dropped.
async fn misuse(how: Misuse, url: &str, token: &str) {
    let mut sockets = sockets(url, token).await;
    let mut connections = Vec::new();
    let page = json!({"limit": 1000});
    match how {
        Misuse::None => {}
        Misuse::Lists => {
            fill(&mut sockets[0]).await;
            loop {
                for socket in &mut sockets[..20] {
                    socket.begin("sessions.list", &page).await;
                }
                for socket in &mut sockets[..20] {
                    let _ = socket.try_call("server.info", json!({})).await;
                }
            }
        }
        Misuse::IdleConnections => {
            for _ in 0..4100 {
                connections.push(TcpStream::connect(url.trim_start_matches("http://")).await.expect("it is let in"));
            }
        }
        Misuse::UnreadAnswers => {
            fill(&mut sockets[0]).await;
            for socket in &mut sockets {
                for _ in 0..20 {
                    socket.begin("sessions.list", &page).await;
                }
            }
        }
        Misuse::UnfinishedMessages => _ = join_all(sockets.iter_mut().map(|socket| socket.begin_message(LARGE))).await,
        Misuse::LargeMessages => {
            let large = json!({"sessionKey": "ann:1", "message": "a".repeat(LARGE)});
            for socket in &mut sockets {
                let call = socket.begin("chat.send", &large).await;
                socket.answer(call).await;
            }
        }
        Misuse::LongNames => {
            let name = "n".repeat(1000);
            for batch in 0..u64::MAX {
                let command = |number| json!({"sessionKey": format!("ann:{batch}:{number}"), "message": "/queue", "chat": name, "thread": name, "follow": false});
                let _ = sockets[0]
                    .try_call("chat.sendMany", json!({"messages": Vec::from_iter((0..100).map(command))}))
                    .await;
            }
        }
    }
    std::future::pending().await
}

/// The milliseconds that each send took, in order of size.
async fn send_now_and_then(mut socket: Socket) -> Vec<f64> {
    let (started, mut times) = (Instant::now(), Vec::new());
    while started.elapsed() < PERIOD {
        sleep(Duration::from_millis(10)).await;
        let sent = Instant::now();
        socket
            .call("chat.send", json!({"sessionKey": format!("bob:{}", times.len()), "message": "a", "follow": false}))
            .await;
        times.push(sent.elapsed().as_secs_f64() * 1000.0);
    }
    times.sort_by(f64::total_cmp);
    times
}

#[tokio::main]
async fn main() {
    let binary = bench::sibling("queue-cli").get_program().to_string_lossy().into_owned();
    println!("| One user | Peak memory, MiB | Another's send, p50, ms | Worst, ms |\n|---|--:|--:|--:|");
    for how in [
        Misuse::None,
        Misuse::Lists,
        Misuse::IdleConnections,
        Misuse::UnreadAnswers,
        Misuse::UnfinishedMessages,
        Misuse::LargeMessages,
        Misuse::LongNames,
    ] {
        let state = tempfile::tempdir_in("target").expect("a folder can be made");
        let gateway = Process::serve(&binary, &[&"--agent=remote", &"--state", &state.path()]);
        let mut admin = gateway.admin().await;
        let mut token = async |owner| {
            let created = admin.call("tokens.create", json!({"owner": owner, "role": "user"})).await;
            created["token"].as_str().expect("it is text").to_owned()
        };
        let (ann, bob) = (token("ann").await, token("bob").await);
        let bob = tokio::spawn(send_now_and_then(Socket::open(&gateway.url, &bob).await.expect("it opens")));
        let times = join(timeout(PERIOD, misuse(how, &gateway.url, &ann)), bob).await.1.expect("each is acknowledged");
        let (median, worst) = (times[times.len() / 2], times[times.len() - 1]);
        println!("| {how:?} | {} | {median:.1} | {worst:.0} |", gateway.peak_memory() >> 20);
    }
}
