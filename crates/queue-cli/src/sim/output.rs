//! Shows what a script's steps cause: for people, as JSON, or as a timeline.

use std::io::{self, Write};

use queue_core::text::{one_line, printable};
use queue_core::{
    Action, Batch, Kind, Notice, Receipt, Reply, RunResult, SessionStatus, Subject, TakeId, Time, duration,
};
use serde_json::{Value, json};

use super::timeline::Timeline;
use super::{Happening, Sim, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Readout,
    Json,
    Timeline,
}

/// One line of a readout: the time, the kind of action, and what happened and why.
pub fn readout(at: Time, action: &str, text: &str) -> String {
    format!("{:>5}.{:03}s  {action:<10} {text}", at.as_millis() / 1000, at.as_millis() % 1000)
}

/// Runs a script a line at a time, and writes what happens.
#[derive(Debug)]
pub struct Printer {
    sim: Sim,
    format: Format,
    /// The readout repeats each step, unless the user has just typed it.
    echoes: bool,
    line: usize,
    timeline: Timeline,
}

impl Printer {
    pub fn new(format: Format, echoes: bool) -> Self {
        Self { sim: Sim::default(), format, echoes, line: 0, timeline: Timeline::default() }
    }

    /// The inner error is the line's fault, and names its number. The line has then changed nothing.
    pub fn line(&mut self, line: &str, out: &mut impl Write) -> io::Result<Result<(), String>> {
        self.line += 1;
        let played = super::parse(line).and_then(|step| step.map(|step| Ok((self.sim.play(&step)?, step))).transpose());
        let (happenings, step) = match played {
            Ok(Some(played)) => played,
            Ok(None) => return Ok(Ok(())),
            Err::<_, String>(fault) => return Ok(Err(format!("line {}: {fault}", self.line))),
        };
        match self.format {
            Format::Readout => self.write_readout(line, &step, &happenings, out)?,
            Format::Json => self.write_json(&step, &happenings, out)?,
            Format::Timeline => self.timeline.add(&step, &happenings),
        }
        Ok(Ok(()))
    }

    pub fn finish(self, out: &mut impl Write) -> io::Result<()> {
        if self.format == Format::Timeline { self.timeline.draw(out) } else { Ok(()) }
    }

    fn sessions(&self) -> impl Iterator<Item = SessionStatus> {
        self.sim.machine().sessions(0).map(|(session, _)| session)
    }

    fn write_readout(&self, line: &str, step: &Step, happenings: &[Happening], out: &mut impl Write) -> io::Result<()> {
        if self.echoes {
            writeln!(out, "{}", one_line(line, 200))?;
        }
        for Happening { at, action } in happenings {
            match (action, action.notice()) {
                (Action::Cancelled(Err(error)), _) => writeln!(out, "{}", readout(*at, "refuse", &error.to_string()))?,
                (_, Some(notice)) => writeln!(out, "{}", readout(*at, notice.label(), &notice.to_string()))?,
                (_, None) => {
                    if let Some((label, text)) = describe(action) {
                        writeln!(out, "{}", readout(*at, label, &text))?;
                    }
                }
            }
            for line in printable(&quotation(action)).lines() {
                writeln!(out, "{:24}| {line}", "")?;
            }
        }
        if let Step::Status = step {
            let totals = self.sim.machine().status().to_string();
            for line in totals.lines().map(str::to_owned).chain(self.sessions().map(|session| session.to_string())) {
                line.lines().try_for_each(|line| writeln!(out, "{}", readout(self.sim.now(), "status", line)))?;
            }
        }
        Ok(())
    }

    fn write_json(&self, step: &Step, happenings: &[Happening], out: &mut impl Write) -> io::Result<()> {
        let status = || json!({"action": "status", "status": self.sim.machine().status(), "sessions": Vec::from_iter(self.sessions())});
        let status = matches!(step, Step::Status).then(|| (self.sim.now(), status()));
        for (at, mut object) in
            happenings.iter().filter_map(|h| Some((h.at, self.json(step, &h.action)?))).chain(status)
        {
            (object["t"], object["line"]) = (json!(at), json!(self.line));
            object.sort_all_objects();
            writeln!(out, "{object}")?;
        }
        Ok(())
    }

    fn json<T>(&self, step: &Step, action: &Action<(), T>) -> Option<Value> {
        if let (Action::Cancelled(Err(reason)), Step::Cancel { id, .. }) = (action, step) {
            return Some(json!({"action": "refuse", "id": id, "reason": reason}));
        }
        let Some(notice) = action.notice() else { return self.json_without_notice(action) };
        let mut object = json!({"action": notice.name()});
        if let Some(run) = notice.run() {
            object["run"] = json!(self.sim.name_of(run));
        }
        if let Some(Subject { id, session, .. }) = notice.subject() {
            (object["id"], object["session"]) = (json!(id), json!(session));
        }
        if let Action::StartTurn { batch, .. } | Action::Inject { batch, .. } = action {
            object["prompt"] = json!(batch.prompt());
            object["superseded"] = batch.superseded().iter().map(|message| json!(message.id())).collect();
        }
        if let Notice::Started { items, summarized, .. } | Notice::Injected { items, summarized, .. } = &notice {
            let ids = |subjects: &[Subject]| subjects.iter().map(|subject| json!(subject.id)).collect();
            (object["messages"], object["summarized"]) = (ids(items), ids(summarized));
        }
        let detail = json!(notice.detail());
        match &notice {
            Notice::Started { lane, .. } => {
                object["lane"] = json!(lane);
                object["prompt"] = json!(object["prompt"].as_str().unwrap_or_default());
            }
            Notice::Typing { .. } | Notice::TaskAccepted { .. } => object["admission"] = detail,
            Notice::Dropped { .. } | Notice::Aborting { .. } => object["reason"] = detail,
            Notice::Finished { result, .. } | Notice::Done { result, .. } => {
                (object["result"], object["rateLimited"]) = (detail, json!(*result == RunResult::RateLimited));
            }
            Notice::Doing { .. } | Notice::Diagnostic(_) => object["state"] = detail,
            Notice::Paused { duration, .. } => (object["scope"], object["ms"]) = (detail, json!(duration.as_millis())),
            Notice::Waited { waited, .. } => object["ms"] = json!(waited.as_millis()),
            Notice::Replied { subject, reply } => {
                // A `reply` has the id of its command, which a step such as `stop` lacks.
                object["action"] = json!(if subject.is_some() { "reply" } else { "answer" });
                (object["ok"], object["text"]) = (json!(reply.is_ok()), json!(reply.to_string()));
                if let Step::Send { message, .. } = step {
                    let (session, channel) = (message.session(), message.route().channel());
                    object["settings"] =
                        json!(self.sim.machine().settings_in_force(session, channel, message.requester()));
                }
            }
            Notice::Asked { question, .. } | Notice::Lapsed { question, .. } => object["question"] = json!(question),
            Notice::NotDelivered { reply, retry_in, .. } => {
                (object["reply"], object["ms"]) = (json!(reply), json!(retry_in.map(duration::millis)));
            }
            _ => {}
        }
        Some(object)
    }

    fn json_without_notice<T>(&self, action: &Action<(), T>) -> Option<Value> {
        let reply = |reply: &Reply, attempt: &u32| {
            let ids = Vec::from_iter(reply.answers.iter().map(|answered| &answered.id));
            json!({"reply": reply.id, "kind": reply.kind(), "attempt": attempt, "messages": ids, "text": reply.body.text()})
        };
        let (name, _) = describe(action)?;
        let mut object = match action {
            Action::Deliver { reply: one, attempt } => reply(one, attempt),
            Action::Replies(_, all) => {
                json!({"replies": Vec::from_iter(all.iter().map(|(one, attempt)| reply(one, attempt)))})
            }
            Action::Turns(_, all) => json!({"runs": Vec::from_iter(all.iter().map(|(run, _)| self.sim.name_of(*run)))}),
            _ => return None,
        };
        object["action"] = json!(name);
        Some(object)
    }
}

/// A label and a text for the actions that observers of a real queue do not see.
fn describe<T>(action: &Action<(), T>) -> Option<(&'static str, String)> {
    let reply = |reply: &Reply, attempt: &u32| {
        let ids = Vec::from_iter(reply.answers.iter().filter_map(|answered| answered.id.as_deref()));
        format!("reply {} ({}) to {}, attempt {attempt}", reply.id, reply.kind().name(), one_line(&ids.join(" "), 80))
    };
    Some(match action {
        Action::Deliver { reply: one, attempt } => ("deliver", reply(one, attempt)),
        Action::Replies(TakeId(take), all) => {
            let all = Vec::from_iter(all.iter().map(|(one, attempt)| reply(one, attempt)));
            ("fetched", format!("request {take} gets {}", all.join("; ")))
        }
        Action::Turns(TakeId(take), all) if all.is_empty() => ("granted", format!("request {take} has been replaced")),
        Action::Turns(TakeId(take), all) => {
            let all = Vec::from_iter(all.iter().map(|(run, _)| format!("run {run}")));
            ("granted", format!("request {take} gets {}", all.join(", ")))
        }
        Action::Called(Err(error)) => ("refuse", error.to_string()),
        Action::Receipt { receipt: Receipt::Unknown, .. } => ("doubt", "the store may or may not have it".to_owned()),
        _ => return None,
    })
}

/// The text that comes with an action, where it says more than the ids do.
fn quotation<T>(action: &Action<(), T>) -> String {
    let prompt = |batch: &Batch| {
        let earlier: Vec<_> = batch.superseded().iter().filter_map(|message| message.id()).collect();
        let earlier = if earlier.is_empty() { String::new() } else { format!("(it can read {})\n", earlier.join(" ")) };
        earlier + &Some(batch.prompt()).filter(|prompt| batch.all()[0].id() != Some(prompt)).unwrap_or_default()
    };
    match action {
        Action::StartTurn { batch, .. } | Action::Inject { batch, .. } => prompt(batch),
        Action::Command { reply, .. } => reply.to_string(),
        Action::Deliver { reply, .. } if reply.kind() != Kind::Command => reply.body.text().unwrap_or_default().into(),
        _ => String::new(),
    }
}
