//! Plays one script, with every check after each line.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use queue_cli::sim::{self, Happening, Sim, Step};
use queue_core::{Action, ItemId, Notice, Outlet, SessionStatus, Time, Wait};

use super::ledger::Ledger;
use super::model::Model;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Failure {
    /// The promise or rule, such as `P1`.
    pub(super) rule: &'static str,
    pub(super) detail: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.rule, self.detail)
    }
}

pub(super) type Checked = Result<(), Failure>;

/// Returns a [`Failure`] unless the condition holds.
macro_rules! check {
    ($rule:literal, $holds:expr, $($detail:tt)*) => {
        if $holds {
        } else {
            return Err($crate::simulate::trial::Failure { rule: $rule, detail: format!($($detail)*) });
        }
    };
}
pub(super) use check;

pub(super) struct Trial {
    pub(super) sim: Sim,
    /// Gets the same steps, with other hash seeds.
    twin: Sim,
    pub(super) ledger: Ledger,
    /// For as long as it can follow the script.
    model: Option<Model>,
    pub(super) script: Vec<String>,
    pub(super) sessions: Vec<SessionStatus>,
    /// Hides actions from the checks, so that tests can show that those bite.
    pub(super) tamper: Option<fn(&Happening) -> bool>,
}

impl Trial {
    pub(super) fn new() -> Self {
        Self {
            sim: Sim::default(),
            twin: Sim::default(),
            ledger: Ledger::default(),
            model: Some(Model::default()),
            script: Vec::new(),
            sessions: Vec::new(),
            tamper: None,
        }
    }

    /// A line that names no run, or is otherwise out of place, is left out of the script.
    pub(super) fn play(&mut self, line: String) -> Checked {
        let step = sim::parse(&line).unwrap_or_else(|fault| panic!("{line}: {fault}")).expect("a line is a step");
        self.script.push(line);
        catch_unwind(AssertUnwindSafe(|| self.play_step(&step))).unwrap_or_else(|panic| {
            let detail =
                panic.downcast_ref::<String>().cloned().or(panic.downcast_ref::<&str>().map(|s| s.to_string()));
            Err(Failure { rule: "no panics", detail: detail.unwrap_or_default() })
        })
    }

    fn play_step(&mut self, step: &Step) -> Checked {
        let item = self.sim.machine().next_item();
        let is_late = self.model.as_mut().is_some_and(|model| model.is_about_ended_run(step, &self.sim));
        let Ok(mut happenings) = self.sim.play(step) else {
            self.script.pop();
            return Ok(());
        };
        let twins = self.twin.play(step).unwrap_or_default();
        check!("P7", notices(&happenings).eq(notices(&twins)), "the same events gave other actions");
        if let Err(broken) = self.sim.machine().check_invariants() {
            return Err(Failure { rule: "invariants", detail: broken.into() });
        }
        happenings.retain(self.tamper.unwrap_or(|_| true));
        let sessions: Vec<_> = self.sim.machine().sessions(0).map(|(session, _)| session).collect();
        let before = std::mem::replace(&mut self.sessions, sessions);
        self.ledger.before(step, item, &self.sim)?;
        happenings.iter().try_for_each(|happening| self.ledger.observe(step, happening, &self.sim))?;
        self.ledger.after(step, &before, &self.sessions, &self.sim)?;

        self.model.take_if(|_| !Model::can_follow(step, &happenings));
        let Some(model) = &mut self.model else { return Ok(()) };
        model.before(step, item, &self.sim);
        happenings.iter().try_for_each(|happening| model.observe(step, happening))?;
        let had_no_effect = notices(&happenings).all(|(_, notice, _)| notice.is_none()) && before == self.sessions;
        check!("P6", !is_late || had_no_effect, "an event about an ended run had an effect");
        if let Step::Restart { .. } = step {
            model.check_restored(&before, &self.sessions)?;
        }
        model.record_pending_answers(&self.sessions);
        model.check_state(&self.sim, &self.sessions)
    }

    /// Winds down a script that has been `played` without a failure. Gives the script without those last lines.
    pub(super) fn conclude(mut self, played: Checked) -> (Vec<String>, Checked) {
        let script = self.script.clone();
        (script, played.and_then(|()| self.wind_down()))
    }

    /// Stops the input, lifts every pause and hold, and expects everything to end.
    pub(super) fn wind_down(&mut self) -> Checked {
        for line in ["disk free", "config {}", "restart", "recovered"] {
            if line != "restart" || (self.ledger.is_closing && self.sim.disk().is_some()) {
                self.play(line.into())?;
            }
        }
        self.do_chores()?;
        // A notice can still be waiting for its minute.
        self.play("wait 2m".into())?;
        self.do_chores()?;
        let status = self.sim.machine().status();
        self.ledger.check_all_ended(&self.sim)?;
        check!("P5", self.next_chores(0).is_empty(), "it never ends: {status}");
        self.model.iter().try_for_each(Model::check_all_ended)?;
        self.play("wait 5d".into())?;
        let (machine, status) = (self.sim.machine(), self.sim.machine().status());
        check!("P7", machine.next_deadline().is_none(), "it is idle and wants a timer");
        let keeps_nothing = status.waiting_bytes == 0 || status.stored_overrides + status.holds > 0;
        let is_empty =
            keeps_nothing && status.remembered_ids == 0 && status.lanes.len() == 1 && machine.tasks().is_empty();
        check!("P5", is_empty || status.is_closing, "memory is not given back: {status:?}");
        Ok(())
    }

    /// Every round ends something or passes a window or a pause. Lingering is left to the watchdog.
    fn do_chores(&mut self) -> Checked {
        let open = self.ledger.open() + self.sim.machine().replies().count();
        for round in 0..open * 6 + 200 {
            match self.next_chores(round) {
                chores if chores.is_empty() => break,
                chores => chores.into_iter().try_for_each(|line| self.play(line))?,
            }
        }
        Ok(())
    }

    /// What a host does to let all that is left end.
    fn next_chores(&self, round: usize) -> Vec<String> {
        let machine = self.sim.machine();
        if machine.has_wound_down() && self.sim.disk().is_none() {
            return Vec::from_iter((!machine.is_idle()).then(|| "close".into()));
        }
        let is_held = |session: &&SessionStatus| session.waiting.iter().any(|waiting| waiting.reason == Wait::Held);
        let mut chores =
            Vec::from_iter(self.sessions.iter().filter(is_held).map(|SessionStatus { session, .. }| {
                format!("send resume{round} session={session} admin -- /queue resume")
            }));
        chores.extend(machine.interrupted().map(|message| format!("discard {}", message.id().unwrap_or_default())));
        chores.extend(machine.undelivered(None).map(|(reply, _)| format!("delete {}", reply.id)));
        chores.extend(self.ledger.attempts().map(|reply| format!("delivered {reply}")));
        chores.extend(self.ledger.runs().next_back().map(|run| format!("finish #{run}")));
        let has_replies = machine.replies().next().is_some();
        // Such as a notice that waits out its sender's quiet minute.
        let is_any_stored = self.sim.disk().is_some_and(|disk| disk.rows() > 0);
        let is_any_left = !machine.is_idle() || has_replies || is_any_stored || self.ledger.unsaid() > 0;
        if chores.is_empty() && is_any_left {
            let unserved = machine.status().agents.into_iter().filter(|agent| agent.ready > 0 && agent.idle == 0);
            chores.extend(unserved.map(|agent| format!("take agent={} limit=9", agent.name)));
            chores.extend((has_replies && self.ledger.outlet == Outlet::Bridges).then(|| "fetch limit=99".into()));
            // Not in the same round, since what they take must be dealt with in time.
            if chores.is_empty() || round % 2 == 1 {
                chores = vec![format!("wait {}m", 1 + round / 8)];
            }
        }
        chores
    }
}

type Digest = (Time, Option<Notice>, Option<ItemId>);

fn notices(happenings: &[Happening]) -> impl Iterator<Item = Digest> {
    happenings.iter().map(|Happening { at, action }| {
        (*at, action.notice(), if let Action::Update { item, .. } = action { Some(*item) } else { None })
    })
}
