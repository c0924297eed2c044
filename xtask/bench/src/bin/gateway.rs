//! Loads `queue-cli serve` from this second process: `gateway` for `chat.send`, `gateway soak` for idle sockets.

use std::io::BufRead;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::join_all;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::ClientRequestBuilder;

const TOKEN: &str = "for-the-benchmark";
const PERIOD: Duration = Duration::from_secs(10);

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// One request after another on one connection, each for a session of its own.
async fn client(address: &str, name: usize, started: Instant) -> std::io::Result<Vec<Duration>> {
    let (mut stream, mut latencies) = (BufReader::new(TcpStream::connect(address).await?), Vec::new());
    while started.elapsed() < PERIOD {
        let params = format!(
            r#"{{"sessionKey":"{name}-{}","message":"Please summarize that email.","idempotencyKey":"k"}}"#,
            latencies.len()
        );
        let (body, sent) =
            (format!(r#"{{"jsonrpc":"2.0","id":1,"method":"chat.send","params":{params}}}"#), Instant::now());
        let head = format!(
            "POST /rpc HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {}",
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
        let mut head = String::new();
        while stream.read_line(&mut head).await? > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut answer = vec![0; length.expect("an answer has a length")];
        stream.read_exact(&mut answer).await?;
        let answer = String::from_utf8_lossy(&answer);
        assert!(answer.contains("waiting") || answer.contains("started"), "{answer}");
        latencies.push(sent.elapsed());
    }
    Ok(latencies)
}

async fn soak(address: &str, server: &Server) {
    let request = ClientRequestBuilder::new(format!("ws://{address}/ws").parse().expect("a URL"))
        .with_header("authorization", format!("Bearer {TOKEN}"));
    let mut readers = Vec::new();
    for _ in 0..1000 {
        let (socket, _) = tokio_tungstenite::connect_async(request.clone()).await.expect("the socket opens");
        readers.push(tokio::spawn(socket.for_each(async |_| {})));
    }
    for minute in 1..=10 {
        tokio::time::sleep(Duration::from_mins(1)).await;
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.0.id())).expect("this is Linux");
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or_default().trim();
        println!(
            "minute {minute}: {} sockets open, {resident} resident",
            readers.iter().filter(|reader| !reader.is_finished()).count()
        );
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    let is_soak = std::env::args().any(|argument| argument == "soak");
    for connections in if is_soak { &[0][..] } else { &[1, 256] } {
        let (state, mut command) = (tempfile::tempdir_in("target")?, bench::sibling("queue-cli"));
        command.args(["serve", "--listen", "127.0.0.1:0", "--state"]).arg(state.path()).env("QUEUE_TOKEN", TOKEN);
        let mut server = Server(command.stdout(Stdio::piped()).spawn()?);
        let mut lines = std::io::BufReader::new(server.0.stdout.take().expect("it is piped")).lines();
        let greeting = lines.next().expect("the server starts")?;
        let address = greeting.split(['/', ',']).nth(2).expect("it names its address");
        if is_soak {
            soak(address, &server).await;
            break;
        }
        let started = Instant::now();
        let clients = join_all((0..*connections).map(|name| client(address, name, started))).await;
        let mut latencies = clients.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
        let rate = latencies.len() as f64 / started.elapsed().as_secs_f64();
        latencies.sort();
        let [p50, p99] = [50, 99].map(|percent| latencies[latencies.len() * percent / 100]);
        println!("{connections} connections: {rate:.0} stored chat.send a second, p50 {p50:.1?}, p99 {p99:.1?}");
    }
    Ok(())
}
