//! Writes random script lines. Each seed has a mix of its own, in which some kinds are missing.

use fastrand::Rng;
use queue_core::{Outlet, ReplyId};

use super::trial::Trial;

/// An answer that is none of a question's choices.
pub(super) const CORRECTION: &str = "no wait";

type Writer = fn(&mut Traffic, &Trial) -> String;

/// Each kind of line, with its usual weight.
const KINDS: &[(u32, Writer)] = &[
    (40, |t, _| t.send("")),
    (4, |t, _| t.chat_command()),
    (5, Traffic::task),
    (18, Traffic::finish),
    (10, |t, _| format!("wait {}", t.pick(&["1", "99", "100", "250", "500", "1s", "5s", "15s", "31s", "2m", "7m"]))),
    (1, |t, _| format!("sleep {}", t.pick(&["10s", "61s", "20m", "3d"]))),
    (6, |t, trial| format!("seam {}{}", t.run(trial), t.sometimes(4, " last"))),
    (4, Traffic::taken),
    (5, |t, trial| format!("progress {} {}", t.run(trial), t.pick(&["", "model", "tool", "person"]))),
    (3, |t, trial| format!("settle {}", t.lingering(trial))),
    (1, |t, trial| format!("listen {}{}", t.run(trial), t.sometimes(4, " off"))),
    (3, |t, _| format!("cancel m{} {}{}", t.recent_id(), t.session(), t.requester())),
    (1, |t, _| format!("cancel m{}{}", t.recent_id(), t.requester())),
    (2, |t, _| format!("stop {}{}", t.session(), t.requester())),
    (1, |t, _| format!("typing {}{}", t.session(), t.requester())),
    (1, |t, _| format!("reset {}", t.session())),
    (1, |t, _| t.config()),
    (1, |t, _| format!("agent {}", t.pick(&["seam", "push", "none"]))),
    (1, |t, _| format!("plugin {} {}", t.pick(&["cli", "slack"]), t.pick(&["0", "100", "2s"]))),
    (2, |t, _| t.redeliveries()),
    (1, |t, _| t.flood()),
    (1, Traffic::store),
    (1, |t, _| t.sometimes(20, "drain").into()),
    (1, |t, _| t.sometimes(3, "unpause").into()),
    (1, |t, _| t.sometimes(20, "shutdown 20s").into()),
];

/// The same, for scripts that have an outlet, and so go without the exact model.
const OUTLET_KINDS: &[(u32, Writer)] = &[
    (16, |t, trial| t.attempt(trial).map(|reply| format!("delivered {reply}")).unwrap_or_default()),
    (6, Traffic::failed_delivery),
    (3, |t, trial| format!("{} {}", t.pick(&["delivered", "seen", "seen", "resend", "delete"]), t.reply(trial))),
    (3, |t, trial| format!("say {}", t.run(trial))),
    (4, Traffic::ask),
    (5, Traffic::answer),
    (2, |t, trial| format!("unread {} m{} m{}", t.run(trial), t.recent_id(), t.last_id)),
    (2, |t, trial| {
        let child = format!(" parent={}", t.run(trial));
        t.send(&child)
    }),
    (1, |t, trial| format!("finish {} {}", t.run(trial), t.pick(&["silent", "unbegun", "retry=1s resumable"]))),
    (14, Traffic::take),
    (6, Traffic::fetch),
    (1, |t, _| format!("withdraw {}", t.rng.u32(1..=t.requests + 1))),
    (1, |t, _| format!("disconnect{}", t.connection())),
    (3, |t, trial| format!("attach {}{}", t.run(trial), t.connection())),
    (2, Traffic::disk),
    (20, Traffic::commit),
    (1, |t, _| t.sometimes(4, "clear ann").into()),
    (1, |t, _| t.sometimes(2, "recovered").into()),
    (1, Traffic::closing),
];

pub(super) struct Traffic {
    rng: Rng,
    kinds: Vec<(u32, Writer)>,
    has_outlet: bool,
    /// How many requests workers and bridges have made.
    requests: u32,
    sessions: u32,
    /// One message in this many has each optional part.
    plainness: u32,
    has_store: bool,
    last_id: u32,
    sent: Vec<String>,
    planned: Vec<String>,
}

impl Traffic {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let has_outlet = rng.bool();
        let offered = KINDS.iter().chain(OUTLET_KINDS.iter().filter(|_| has_outlet));
        let mut kinds: Vec<_> =
            offered.map(|&(weight, write)| (weight * [0, 1, 1, 3][rng.usize(..4)], write)).collect();
        kinds[0].0 += 10;
        kinds[3].0 += 3;
        let mut traffic = Self {
            kinds,
            has_outlet,
            requests: 0,
            sessions: rng.u32(1..=8),
            plainness: [2, 3, 6, 30][rng.usize(..4)],
            has_store: rng.u8(..3) < if has_outlet { 2 } else { 1 },
            last_id: 0,
            sent: Vec::new(),
            planned: Vec::new(),
            rng,
        };
        traffic.planned = vec![traffic.config(), format!("agent {}", traffic.pick(&["seam", "seam", "push", "none"]))];
        if traffic.has_store {
            traffic.planned.push("restart".into());
        }
        if has_outlet {
            let outlet =
                traffic.pick(&["host", "host", "bridges", "bridges workers", "bridges workers", "host workers"]);
            traffic.planned.push(format!("outlet {outlet}"));
        }
        traffic
    }

    pub(super) fn next_line(&mut self, trial: &Trial) -> String {
        if let Some(line) = self.planned.pop() {
            return line;
        }
        // A kind of line that has no place here is empty.
        loop {
            let mut ticket = self.rng.u32(..self.kinds.iter().map(|(weight, _)| weight).sum::<u32>());
            let is_drawn =
                |(weight, _): &&(u32, Writer)| ticket.checked_sub(*weight).map(|left| ticket = left).is_none();
            let &(_, write) = { self.kinds.iter() }.find(is_drawn).expect("the ticket is below the sum");
            let line = write(self, trial);
            if !line.is_empty() {
                return line;
            }
        }
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn sometimes<'a>(&mut self, one_in: u32, text: &'a str) -> &'a str {
        if self.rng.u32(..one_in) == 0 { text } else { "" }
    }

    /// ` name=VALUE`, or nothing.
    fn option(&mut self, one_in: u32, name: &str, values: &[&str]) -> String {
        if self.rng.u32(..one_in) == 0 { format!(" {name}{}", self.pick(values)) } else { String::new() }
    }

    fn session(&mut self) -> String {
        format!("session=s{}", self.rng.u32(1..=self.sessions))
    }

    fn requester(&mut self) -> String {
        self.option(self.plainness / 2, "owner=", &["ann", "bob", "cy"]) + self.sometimes(self.plainness * 3, " admin")
    }

    fn new_id(&mut self) -> String {
        self.last_id += 1;
        format!("m{}", self.last_id)
    }

    fn recent_id(&mut self) -> u32 {
        self.last_id.saturating_sub(self.rng.u32(..12))
    }

    /// Mostly an active run, and now and then one that may have ended.
    fn run(&mut self, trial: &Trial) -> String {
        let active = self.rng.choice(Vec::from_iter(trial.ledger.runs())).filter(|_| self.rng.u8(..10) > 0);
        active.map_or_else(|| format!("m{}", self.recent_id()), |run| format!("#{run}"))
    }

    fn lingering(&mut self, trial: &Trial) -> String {
        let lingering =
            self.rng.choice(trial.sessions.iter().flat_map(|session| &session.lingering).collect::<Vec<_>>());
        lingering.map_or_else(|| self.run(trial), |run| format!("#{run}"))
    }

    fn envelope(&mut self) -> String {
        let rare = self.plainness;
        [
            self.session(),
            self.requester(),
            self.option(rare * 2, "channel=", &["slack"]),
            self.option(rare * 2, "thread=", &["t"]),
            self.option(rare, "mode=", &["steer", "followup", "collect", "interrupt"]),
            self.option(rare, "group=", &["g1", "g2"]),
            self.option(rare * 3, "expire=", &["0", "300", "10s"]),
            self.option(rare * 6, "lane=", &["cron"]),
            self.sometimes(rare * 4, " guest").into(),
            if self.has_outlet { self.option(rare * 2, "agent=", &["billing"]) } else { String::new() },
        ]
        .concat()
    }

    fn send(&mut self, text: &str) -> String {
        let line = format!("send {} {}{text}", self.new_id(), self.envelope());
        self.sent.push(line.clone());
        line
    }

    fn chat_command(&mut self) -> String {
        let command = self.pick(&[
            "/queue collect",
            "/queue followup cap:2 drop:old",
            "/queue interrupt debounce:0",
            "/queue steer debounce:3s cap:1 drop:new",
            "/queue cap:3 drop:summarize",
            "/queue reset",
            "/queue dbounce:1s",
            "/queue cap:1 drop:old hello",
            "/queue debounce:2s cap:0 hello",
            "/steer hello",
            "/stop",
            "Halt!",
            "Stop!",
            "、stop",
            "/queue list",
            "/queue remove 1",
            "/queue now 2",
            "/queue front 3",
            "/queue edit 1 changed",
            "/queue hold",
            "/queue resume",
            "/queue resume",
        ]);
        self.send(&format!(" -- {command}"))
    }

    fn redeliveries(&mut self) -> String {
        let back = self.rng.usize(..30);
        self.sent.iter().rev().nth(back).cloned().unwrap_or_default()
    }

    fn flood(&mut self) -> String {
        let envelope = self.envelope();
        let ids: Vec<_> = (0..self.rng.u32(2..30)).map(|_| self.new_id()).collect();
        self.planned.extend(ids.iter().rev().map(|id| format!("send {id} {envelope}")));
        self.planned.pop().unwrap_or_default()
    }

    fn task(&mut self, trial: &Trial) -> String {
        let lane = self.pick(&["main", "main", "cron", "subagent", "nested"]);
        let session = if self.rng.bool() { self.session() } else { String::new() };
        let parent = if self.rng.bool() { format!(" parent={}", self.run(trial)) } else { String::new() };
        let extras = self.option(3, "owner=", &["ann", "bob"]) + &self.option(4, "group=", &["g1", "g2"]);
        let flags = [self.sometimes(4, " background"), self.sometimes(8, " skip")].concat();
        format!("task {} lane={lane} {session}{parent}{extras}{flags}", self.new_id())
    }

    fn finish(&mut self, trial: &Trial) -> String {
        let mut ending = self.option(self.plainness * 2, "retry=", &["0", "1s", "40s"]);
        if !ending.is_empty() {
            ending += &self.option(1, "scope=", &["session", "group", "lane"]);
        }
        format!("finish {}{ending}{}{}", self.run(trial), self.sometimes(6, " failed"), self.sometimes(8, " lingering"))
    }

    fn taken(&mut self, trial: &Trial) -> String {
        format!("taken {} m{} m{} m{}", self.run(trial), self.recent_id(), self.recent_id(), self.last_id)
    }

    fn store(&mut self, trial: &Trial) -> String {
        let interrupted = trial.sim.machine().interrupted().next().and_then(|message| message.id());
        match (self.has_store, interrupted) {
            (false, _) => String::new(),
            (_, Some(id)) if self.rng.bool() => format!("{} {id}", self.pick(&["retry", "discard"])),
            _ if self.has_outlet => format!("restart{}", self.sometimes(4, " undecided")),
            _ => "restart".into(),
        }
    }

    // ---- With an outlet

    fn attempt(&mut self, trial: &Trial) -> Option<ReplyId> {
        self.rng.choice(Vec::from_iter(trial.ledger.attempts()))
    }

    /// Any that the queue has, or one that it had.
    fn reply(&mut self, trial: &Trial) -> u64 {
        let kept = Vec::from_iter(trial.sim.machine().replies().map(|(reply, _)| reply.id.get()));
        let reply = self.rng.choice(kept).unwrap_or(1);
        reply.saturating_sub(u64::from(self.rng.u8(..5) == 0)).max(1)
    }

    fn failed_delivery(&mut self, trial: &Trial) -> String {
        let how = self.pick(&["", "", "", " retry=0", " retry=10m", " hopeless"]);
        self.attempt(trial).map(|reply| format!("undelivered {reply}{how}")).unwrap_or_default()
    }

    fn ask(&mut self, trial: &Trial) -> String {
        let options = [
            self.option(2, "choices=", &["yes,no"]),
            self.option(4, "approver=", &["bob"]),
            self.option(4, "timeout=", &["0", "10s", "2h"]),
        ];
        format!("ask {}{}", self.run(trial), options.concat())
    }

    fn answer(&mut self, trial: &Trial) -> String {
        let open = self.rng.choice(Vec::from_iter(trial.sim.machine().questions()));
        let named = open.as_ref().map_or_else(|| self.reply(trial), |open| open.id.get());
        let session =
            open.and_then(|open| open.subject.session).map_or_else(|| self.session(), |key| format!("session={key}"));
        let answers = if self.rng.bool() { format!(" answers={named}") } else { String::new() };
        let answers = answers + &self.option(10, "lane=", &["cron"]);
        format!(
            "send {} {session}{}{answers} -- {}",
            self.new_id(),
            self.requester(),
            self.pick(&["yes", "yes", "NO", "Ｙｅｓ。", CORRECTION])
        )
    }

    fn connection(&mut self) -> String {
        self.option(2, "connection=", &["2", "3"])
    }

    fn take(&mut self, trial: &Trial) -> String {
        if !trial.ledger.has_workers {
            return String::new();
        }
        self.requests += 1;
        let options = [
            self.option(4, "agent=", &["billing"]),
            self.option(3, "key=", &["a", "b"]),
            self.option(4, "limit=", &["3"]),
        ];
        format!("take{}{}", options.concat(), self.connection())
    }

    fn fetch(&mut self, trial: &Trial) -> String {
        if trial.ledger.outlet != Outlet::Bridges {
            return String::new();
        }
        self.requests += 1;
        format!(
            "fetch{}{}{}",
            self.option(4, "channel=", &["slack"]),
            self.option(2, "limit=", &["5"]),
            self.connection()
        )
    }

    fn disk(&mut self, _: &Trial) -> String {
        let line = self.pick(&["disk slow", "disk slow", "disk free", "disk free", "disk full"]);
        if self.has_store { line.into() } else { String::new() }
    }

    fn commit(&mut self, trial: &Trial) -> String {
        let result = self.pick(&["failed", "unknown", "lost", "written"]);
        let result = if self.rng.u8(..5) == 0 { result } else { "done" };
        if trial.sim.is_committing() { format!("commit {result}") } else { String::new() }
    }

    fn closing(&mut self, _: &Trial) -> String {
        let line = self.pick(&["handover", "close", "shutdown 0"]);
        if self.has_store && self.rng.u8(..4) == 0 { line.into() } else { String::new() }
    }

    fn config(&mut self) -> String {
        let mut keys = |one_in, keys: &[(&str, &[&str])]| {
            let chosen = keys.iter().map(|(key, values)| self.option(one_in, &format!("{key}: "), values));
            chosen.filter(|key| !key.is_empty()).collect::<Vec<_>>().join(",")
        };
        let modes = ["'steer'", "'followup'", "'collect'", "'interrupt'"];
        let messages = keys(
            2,
            &[
                ("mode", &modes),
                ("debounceMs", &["0", "100", "2000"]),
                ("cap", &["1", "2", "5"]),
                ("drop", &["'old'", "'new'", "'summarize'"]),
                ("byChannel", &["{slack: 'collect'}", "{slack: 'interrupt'}"]),
            ],
        );
        let inbound = keys(4, &[("debounceMs", &["100", "1000"])]);
        let queue = keys(
            5,
            &[
                ("lanes", &["{main: 1}", "{main: 2, subagent: 1}", "{main: 0}", "{cron: 0, main: 1}"]),
                ("maxTotal", &["0", "1", "2", "3", "3"]),
                ("maxPerGroup", &["1", "2"]),
                ("expireAfterMs", &["1000", "60000"]),
                ("abortGraceMs", &["0", "1000"]),
                ("stopPhrases", &["['halt']"]),
                ("retryInterrupted", &["1"]),
                ("maxWaiting", &["3", "40"]),
                ("maxRememberedIds", &["5"]),
                ("duplicateWindowMs", &["0", "3000"]),
                ("maxWaitingBytes", &["30000"]),
                ("maxDescendants", &["1", "3"]),
                ("leaseMs", &["1000", "60000"]),
                ("replyTtlMs", &["600000"]),
            ],
        );
        let subagents = ["{maxSpawnDepth: 1}", "{maxChildrenPerAgent: 1}", "{maxSpawnDepth: 2, runTimeoutSeconds: 20}"];
        let defaults = keys(4, &[("timeoutSeconds", &["0", "45"]), ("subagents", &subagents)]);
        let diagnostics = keys(6, &[("enabled", &["false"]), ("stuckSessionWarnMs", &["20000"])]);
        format!(
            "config {{messages: {{queue: {{{messages}}}, inbound: {{{inbound}}}}}, queue: {{{queue}}}, \
             agents: {{defaults: {{{defaults}}}}}, diagnostics: {{{diagnostics}}}}}"
        )
    }
}
