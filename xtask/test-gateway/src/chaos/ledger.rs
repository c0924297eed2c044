//! What each client was told, and what must follow from it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::LANE_CAP;

/// For this long after a worker's last answered call its turn is surely still its own. The rest of the lease is for
/// an answer that was slow to arrive.
const SURE_LEASE: Duration = Duration::from_secs(10);

/// How a run of chaos ended.
#[derive(Debug, Default)]
pub struct Totals {
    /// Messages that were run once, and answered.
    pub completed: usize,
    /// Messages whose cancel was stored.
    pub cancelled: usize,
    /// Messages whose worker died or hung, and whose sender was told.
    pub interrupted: usize,
    /// Replies that reached a bridge.
    pub replies: usize,
    /// How often one came again, since its first bridge had not been heard to acknowledge it.
    pub repeats: usize,
}

#[derive(Default)]
struct Entry {
    /// Its session and `runId`.
    acknowledged: Option<(String, String)>,
    is_heard: bool,
    is_cancelled: bool,
    may_be_cancelled: bool,
    is_deserted: bool,
}

#[derive(Default)]
struct Session {
    /// Its turn, and when that worker last had an answer.
    holder: Option<(String, Instant)>,
    promised: Vec<String>,
    posted: Vec<String>,
}

#[derive(Default)]
pub(super) struct Ledger {
    messages: BTreeMap<String, Entry>,
    sessions: BTreeMap<String, Session>,
    /// Each reply that was posted, and when its acknowledgement was answered.
    replies: BTreeMap<u64, Option<Instant>>,
    /// The `runId`s that a reply has named.
    told: BTreeSet<String>,
    answers: usize,
    repeats: usize,
}

impl Ledger {
    pub(super) fn answers(&self) -> usize {
        self.answers
    }

    pub(super) fn acknowledged(&self) -> Vec<(String, String, String)> {
        let each = self.messages.iter().filter_map(|(text, entry)| Some((text.clone(), entry.acknowledged.clone()?)));
        each.map(|(text, (session, run_id))| (text, session, run_id)).collect()
    }

    /// Notices are gathered for a while, so they can come after the queue is idle.
    pub(super) fn is_told(&self) -> bool {
        let deserted = self.messages.values().filter(|entry| entry.is_deserted);
        deserted.filter_map(|entry| entry.acknowledged.as_ref()).all(|(_, run_id)| self.told.contains(run_id))
    }

    pub(super) fn acknowledge(&mut self, text: &str, session: &str, run_id: &str) {
        self.entry(text).acknowledged = Some((session.into(), run_id.into()));
    }

    /// `None` if its answer was lost.
    pub(super) fn cancel(&mut self, text: &str, succeeded: Option<bool>) {
        let entry = self.entry(text);
        (entry.is_cancelled, entry.may_be_cancelled) = (succeeded == Some(true), succeeded != Some(false));
    }

    pub(super) fn begin(&mut self, session: &str, turn: &str, texts: &[String]) {
        let is_held = |session: &Session| session.holder.as_ref().is_some_and(|(_, at)| at.elapsed() < SURE_LEASE);
        assert!(self.sessions.values().filter(|session| is_held(session)).count() < LANE_CAP, "the cap is exceeded");
        let state = self.sessions.entry(session.into()).or_default();
        assert!(!is_held(state), "{session} has two turns: {turn} and {:?}", state.holder);
        state.holder = Some((turn.into(), Instant::now()));
        self.hear(session, texts);
    }

    pub(super) fn hear(&mut self, session: &str, texts: &[String]) {
        self.session(session).holder.as_mut().expect("it has a turn").1 = Instant::now();
        for text in texts {
            assert!(!std::mem::replace(&mut self.entry(text).is_heard, true), "{text} is run twice");
        }
    }

    pub(super) fn desert(&mut self, texts: &[String]) {
        texts.iter().for_each(|text| self.entry(text).is_deserted = true);
    }

    pub(super) fn end(&mut self, session: &str, turn: &str) {
        self.session(session).holder.take_if(|(holder, _)| holder == turn);
    }

    pub(super) fn promise(&mut self, session: &str, text: String) {
        self.session(session).promised.push(text);
    }

    /// `asked` is when the bridge asked for it.
    pub(super) fn post(&mut self, reply: &Value, asked: Instant) {
        let id = reply["id"].as_u64().unwrap();
        if let Some(confirmed) = self.replies.get(&id) {
            assert!(confirmed.is_none_or(|at| at > asked), "reply {id} comes again after its acknowledgement");
            self.repeats += 1;
            return;
        }
        self.replies.insert(id, None);
        self.session(reply["sessionKey"].as_str().unwrap()).posted.push(reply["text"].as_str().unwrap().into());
        self.answers += usize::from(reply["kind"] == "answer");
        if reply["kind"] != "say" {
            self.told.extend(reply["runIds"].as_array().unwrap().iter().map(|id| id.as_str().unwrap().into()));
        }
    }

    pub(super) fn confirm(&mut self, ids: &[u64]) {
        ids.iter().for_each(|id| _ = self.replies.entry(*id).or_default().get_or_insert_with(Instant::now));
    }

    pub(super) fn check_outcome(&self, text: &str, outcome: &Value, totals: &mut Totals) {
        let entry = &self.messages[text];
        let is_told = self.told.contains(outcome["runId"].as_str().unwrap());
        let is_answered = outcome["reply"].as_str().is_some_and(|reply| reply.contains(&format!(" {text} ")));
        let (holds, total) = match outcome["status"].as_str().unwrap() {
            "completed" => (entry.is_heard && is_answered && is_told && !entry.is_cancelled, &mut totals.completed),
            "interrupted" => (entry.is_deserted && is_told, &mut totals.interrupted),
            _ => (outcome["reason"] == "cancelled" && entry.may_be_cancelled && !entry.is_heard, &mut totals.cancelled),
        };
        assert!(holds, "{text} must not end as {outcome}");
        *total += 1;
    }

    pub(super) fn check_replies(&self, totals: &mut Totals) {
        for (name, Session { promised, posted, .. }) in &self.sessions {
            let posted: Vec<_> = posted.iter().filter(|text| promised.contains(text)).cloned().collect();
            assert_eq!(&posted, promised, "the replies of {name} are lost, doubled or out of order");
        }
        (totals.replies, totals.repeats) = (self.replies.len(), self.repeats);
    }

    fn entry(&mut self, text: &str) -> &mut Entry {
        self.messages.entry(text.into()).or_default()
    }

    fn session(&mut self, name: &str) -> &mut Session {
        self.sessions.entry(name.into()).or_default()
    }
}
