//! Shows output, above the line editor or as plain lines. Nobody's text gets to control the terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use queue_cli::sim::readout;
use queue_core::text::{one_line, printable, quoted};
use queue_core::{Activity, Kind, Name, RunState, Time};

use super::commands::Place;
use super::editor::Editor;

/// The status shows this many of a run's latest steps.
const TRAIL: usize = 8;
const GLANCE_LINES: usize = 4;
const PREVIEW_CHARS: usize = 240;

pub(super) enum Output {
    Event {
        at: Time,
        label: Name,
        detail: Option<Name>,
        session: Option<Name>,
        text: String,
    },
    /// From the agent, or from the queue in answer to a command.
    Reply {
        session: Name,
        from: &'static str,
        text: String,
    },
    Preview {
        session: Name,
        text: String,
    },
    Glance(Glance),
    Echo(String),
    Note(String),
    Error(String),
    Fatal(String),
}

impl Output {
    pub(super) fn reply(session: Name, kind: Kind, text: String, choices: &[Name]) -> Self {
        let from = match kind {
            Kind::Failure => "failed",
            Kind::Command | Kind::Notice => "queue",
            Kind::Question => "question",
            _ => "agent",
        };
        let choices = if choices.is_empty() { String::new() } else { format!(" [{}]", choices.join("/")) };
        Self::Reply { session, from, text: text + &choices }
    }

    /// A part of an answer that will not change again.
    pub(super) fn piece(session: Name, text: String) -> Self {
        Self::reply(session, Kind::Answer, text, &[])
    }
}

#[derive(Default)]
pub(super) struct Glance {
    /// What the current session's run is doing, and what waits there.
    pub(super) lines: Vec<String>,
    /// Nothing more will happen without input.
    pub(super) is_settled: bool,
}

impl Glance {
    /// From a session's status as text, whose first line is its key.
    pub(super) fn new(status: &str, is_settled: bool) -> Self {
        let hidden = status.lines().count().saturating_sub(1 + GLANCE_LINES);
        let shown = status.lines().skip(1).take(GLANCE_LINES).map(str::to_owned);
        Self { lines: shown.chain((hidden > 0).then(|| format!("and {hidden} more"))).collect(), is_settled }
    }
}

/// Whether what waits for this reason goes on waiting until somebody acts, given that nothing is running.
pub(super) fn needs_input(reason: &str) -> bool {
    ["held", "lane_paused", "group_full", "store"].contains(&reason)
}

pub(super) fn task_list(tasks: impl Iterator<Item = String>) -> String {
    tasks.reduce(|list, task| list + "\n" + &task).unwrap_or("There is no background work.".into())
}

/// From each message's number, session and quoted text.
pub(super) fn interrupted_list<'a>(all: impl Iterator<Item = (u64, &'a str, String)>) -> String {
    match all
        .map(|(item, session, text)| format!("\n  #{item} in session {}: {text}", quoted(session)))
        .collect::<String>()
    {
        none if none.is_empty() => "Nothing was interrupted.".into(),
        list => format!("Interrupted, and perhaps partly done. Use /retry ID or /discard ID:{list}"),
    }
}

/// From each reply's id, session and cause.
pub(super) fn undelivered_list<'a>(all: impl Iterator<Item = (u64, &'a str, Option<&'a str>)>) -> String {
    let describe = |(id, session, cause): (u64, &str, Option<&str>)| {
        format!("\n  reply {id} in session {}: {}", quoted(session), cause.unwrap_or_default())
    };
    match all.map(describe).collect::<String>() {
        none if none.is_empty() => "No reply is undelivered.".into(),
        list => format!("Undelivered. Use /resend ID or /delete ID:{list}"),
    }
}

/// How a run that waits for a person is described.
pub(super) fn asking() -> String {
    RunState::Doing(Activity::Person).to_string()
}

pub(super) fn has_color() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

pub(super) struct Screen {
    editor: Option<Editor>,
    has_color: bool,
    /// The first event's time, since a store's clock counts from 1970.
    origin: Option<Time>,
    /// Of this session: the steps of its run so far, and its reply as it forms.
    session: Name,
    trail: Vec<String>,
    preview: String,
    glance: Glance,
}

impl Screen {
    pub(super) fn new(editor: Option<Editor>) -> Self {
        let (origin, session, trail, preview, glance) = Default::default();
        Self { has_color: editor.is_some() && has_color(), editor, origin, session, trail, preview, glance }
    }

    pub(super) fn show(&mut self, output: Output, place: &Place) -> io::Result<()> {
        if self.session != place.session {
            self.session = place.session.clone();
            (self.trail, self.preview, self.glance) = Default::default();
        }
        let elsewhere = |session: Option<&Name>| {
            session
                .filter(|session| **session != place.session)
                .map(|session| format!("[{}] ", one_line(session, 40)))
                .unwrap_or_default()
        };
        match output {
            Output::Event { at, label, detail, session, text } => {
                if session.as_ref() == Some(&place.session) {
                    self.follow(&label, detail);
                }
                let since = Time::ZERO + (at - *self.origin.get_or_insert(at));
                // These would drown the rest, and the status line shows them.
                if label != "doing" {
                    self.print(style_of(&label), "", &readout(since, &label, &(elsewhere(session.as_ref()) + &text)))?;
                }
            }
            Output::Reply { session, from, text } => {
                self.preview.truncate(if session == place.session { 0 } else { self.preview.len() });
                let style = if from == "question" { AnsiColor::Yellow.on_default() } else { Style::new() };
                self.print(style.bold(), &format!("{}{from}: ", elsewhere(Some(&session))), &text)?;
            }
            Output::Preview { session, text } if session == place.session => {
                let start = text.char_indices().rev().nth(PREVIEW_CHARS).map_or(0, |(at, _)| at);
                self.preview = format!("agent: {}▍", one_line(&text[start..], PREVIEW_CHARS + 1));
            }
            Output::Glance(glance) => self.glance = glance,
            Output::Echo(line) => self.print(Style::new(), &format!("{place}> "), &one_line(&line, 200))?,
            Output::Note(note) => self.print(Style::new(), "", &note)?,
            Output::Error(error) | Output::Fatal(error) => {
                self.print(AnsiColor::Red.on_default(), "error: ", &error)?
            }
            Output::Preview { .. } => {}
        }
        if let Some(editor) = &self.editor {
            let trail =
                (!self.trail.is_empty()).then(|| self.trail[self.trail.len().saturating_sub(TRAIL)..].join(" › "));
            let status =
                self.glance.lines.iter().map(|line| one_line(line, 200)).chain(trail).chain([self.preview.clone()]);
            editor.set(place.to_string(), status.filter(|line| !line.is_empty()).collect());
        }
        Ok(())
    }

    pub(super) fn close_editor(&mut self) -> io::Result<()> {
        let unshown = self.editor.take().map(Editor::close).transpose()?;
        unshown.into_iter().flatten().try_for_each(|line| writeln!(io::stdout(), "{line}"))
    }

    fn follow(&mut self, label: &str, detail: Option<Name>) {
        match label {
            "start" | "finish" => (self.trail, self.preview) = Default::default(),
            "doing" => self.trail.extend(detail.filter(|activity| activity != "other").map(String::from)),
            "seam" | "steered" => self.trail.push(label.into()),
            _ => {}
        }
        self.trail.dedup();
    }

    /// Later lines are indented, so that none can pass for a line of the REPL's.
    fn print(&self, style: Style, label: &str, text: &str) -> io::Result<()> {
        let style = if self.has_color { style } else { Style::new() };
        for (index, line) in printable(text).split('\n').enumerate() {
            let label = if index == 0 { label.to_owned() } else { " ".repeat(label.chars().count()) };
            let line = format!("{style}{label}{line}{style:#}");
            match &self.editor {
                Some(editor) => editor.print(line),
                None => writeln!(io::stdout(), "{line}")?,
            }
        }
        Ok(())
    }
}

fn style_of(label: &str) -> Style {
    match label {
        "start" | "finish" => AnsiColor::Cyan.on_default(),
        "steered" | "answered" => AnsiColor::Green.on_default(),
        "abort" | "abandon" | "drop" | "summarized" | "pause" | "diagnostic" | "lapse" | "redeliver"
        | "undelivered" => AnsiColor::Yellow.on_default(),
        _ => Style::new().dimmed(),
    }
}
