//! Lines from a pipe.

use std::io::{self, BufRead, Read};

use tokio::sync::mpsc;

/// Above the queue's own limit, which has the better error.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// Each line, or why it cannot be sent.
pub(super) fn start() -> mpsc::Receiver<Result<String, String>> {
    let (sender, lines) = mpsc::channel(64);
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        for number in 1.. {
            let mut line = Vec::new();
            let (read, is_last) = match stdin.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
                Ok(0) => return,
                Ok(length) if length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") => {
                    (Err(format!("is over {} MiB", MAX_LINE_BYTES >> 20)), stdin.skip_until(b'\n').is_err())
                }
                Ok(_) => (
                    String::from_utf8(line).ok().filter(|line| !line.contains('\0')).ok_or("is not UTF-8 text".into()),
                    false,
                ),
                Err(error) => (Err(format!("cannot be read ({error})")), true),
            };
            let read = read.map(|line| line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned());
            if sender.blocking_send(read.map_err(|fault| format!("line {number} {fault}, and was not sent"))).is_err()
                || is_last
            {
                return;
            }
        }
    });
    lines
}
