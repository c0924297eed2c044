//! `queue-cli sim`: feeds a script, or what is typed, to the simulation.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use queue_cli::sim::{Format, HELP, Printer};
use reedline::{DefaultPrompt, DefaultPromptSegment, Reedline, Signal};

const MAX_SCRIPT_BYTES: u64 = 256 << 20;

pub(crate) fn run(file: Option<&Path>, format: Format) -> anyhow::Result<()> {
    match file {
        Some(path) => {
            let played = File::open(path).map_err(Into::into).and_then(|file| play(file, format));
            played.with_context(|| path.display().to_string())
        }
        None if io::stdin().is_terminal() => converse(format),
        None => play(io::stdin(), format),
    }
}

fn play(input: impl Read, format: Format) -> anyhow::Result<()> {
    let mut bytes = Vec::new();
    input.take(MAX_SCRIPT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_SCRIPT_BYTES, "a script may have {} MiB at most", MAX_SCRIPT_BYTES >> 20);
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not UTF-8: save it as UTF-8");
    let (mut printer, mut out) = (Printer::new(format, true), BufWriter::new(io::stdout().lock()));
    for line in text.lines().flat_map(|line| line.split('\r')) {
        printer.line(line, &mut out)?.map_err(|fault| anyhow!(fault))?;
    }
    printer.finish(&mut out)?;
    Ok(out.flush()?)
}

fn converse(format: Format) -> anyhow::Result<()> {
    println!("The core on a virtual clock. Try `send A`, `send B`, `seam A`, `finish A`. `help` lists the steps.");
    crate::terminal::on_hangup(|| std::process::exit(0));
    let (mut editor, mut printer) = (Reedline::create(), Printer::new(format, false));
    let prompt = DefaultPrompt::new(DefaultPromptSegment::Basic("sim".into()), DefaultPromptSegment::Empty);
    while let Signal::Success(lines) = editor.read_line(&prompt)? {
        match lines.trim() {
            "help" => println!("{HELP}\nquit"),
            "quit" | "exit" => break,
            _ => {
                for line in lines.lines() {
                    printer.line(line, &mut io::stdout())?.unwrap_or_else(|fault| eprintln!("error: {fault}"));
                }
            }
        }
    }
    Ok(printer.finish(&mut io::stdout())?)
}
