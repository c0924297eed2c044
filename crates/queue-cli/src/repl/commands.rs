//! The REPL's own commands. Any other line is a chat message.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use queue_core::text::{one_line, quoted};
use queue_core::{Message, Name, ReplyId, Requester, Route, duration};

const MAX_FLOOD: usize = 10_000;
const LONGEST_WAIT: Duration = Duration::from_hours(24);

/// Each command's form, and what it does. The first five go to the queue as chat.
pub(super) const COMMANDS: [(&str, &str); 36] = [
    ("/queue [MODE] [debounce:1s] [cap:N] [drop:POLICY] [TEXT]", "show or set steer, followup, collect or interrupt"),
    ("/queue list | remove N | now N | front N | edit N TEXT", "see and change what waits"),
    ("/queue hold | resume | reset", "hold your messages, let them go, or clear your settings"),
    ("/steer TEXT", "send TEXT in steer mode"),
    ("/stop", "stop your work in this session; so does Esc"),
    ("/session NAME", "switch session"),
    ("/channel NAME", "switch channel"),
    ("/thread [NAME]", "switch thread, or leave it"),
    ("/owner [NAME]", "send as that owner, or as none"),
    ("/admin [on|off]", "send with an admin's rights"),
    ("/group [NAME]", "put your messages in a group"),
    ("/expire [DURATION]", "drop your messages if they wait that long"),
    ("/flood [N]", "send N messages at once, 30 by default"),
    ("/typing", "keep the quiet window open"),
    ("/cancel ID", "cancel one message or task, by the name in the readout"),
    ("/reset", "end all work in this session and start it over"),
    ("/status", "show the lanes, the runs and what waits"),
    ("/tasks", "list background work"),
    ("/cron", "start a simulated cron job, with an inner run"),
    ("/heartbeat", "start a heartbeat, unless the session is busy"),
    ("/subagent", "have the simulated agent start two subagents"),
    ("/hang", "have the simulated agent hang"),
    ("/limit", "have the simulated agent meet a rate limit"),
    ("/ask", "have the simulated agent ask you something"),
    ("/unpause", "end the pauses for rate limits"),
    ("/interrupted", "list the messages that a restart interrupted"),
    ("/retry ID", "run one of them again"),
    ("/discard ID", "delete one of them"),
    ("/outage DURATION", "have replies fail for that long, as if the chat platform were down"),
    ("/undelivered", "list the replies that have been given up"),
    ("/resend ID", "try one of them again"),
    ("/delete ID", "delete one of them"),
    ("/reload", "read the configuration file again"),
    ("/wait DURATION", "read no input for that long, in a piped script"),
    ("/help", "show this"),
    ("/quit", "leave; so does Ctrl-D"),
];

/// Where, and as whom, lines are sent.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) session: Name,
    pub(super) channel: Name,
    /// The prompt omits this channel.
    pub(super) default_channel: Name,
    pub(super) thread: Option<Name>,
    pub(super) owner: Option<Name>,
    pub(super) is_admin: bool,
    pub(super) group: Option<Name>,
    pub(super) expiry: Option<Duration>,
}

impl Default for Place {
    fn default() -> Self {
        Self {
            session: "main".into(),
            channel: "cli".into(),
            default_channel: "cli".into(),
            thread: None,
            owner: None,
            is_admin: false,
            group: None,
            expiry: None,
        }
    }
}

impl Place {
    pub(super) fn message(&self, text: String) -> Message {
        let route = Route::new(&self.channel);
        let route = if let Some(thread) = self.thread.clone() { route.with_thread(thread) } else { route };
        let message = Message::new(self.session.clone(), text).with_route(route).with_requester(self.requester());
        let message = if let Some(group) = self.group.clone() { message.with_group(group) } else { message };
        if let Some(after) = self.expiry { message.with_expiry(after) } else { message }
    }

    pub(super) fn requester(&self) -> Requester {
        let by = self.owner.clone().map_or(Requester::ANONYMOUS, Requester::owner);
        if self.is_admin { by.as_admin() } else { by }
    }
}

/// As in the prompt: `ann@main slack#thread`.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |before: &str, name: Option<&Name>, after: &str| {
            name.map(|name| format!("{before}{}{after}", one_line(name, 20)))
        };
        let parts = [
            part("", self.owner.as_ref(), "@"),
            part("", Some(&self.session), ""),
            part(" ", Some(&self.channel).filter(|channel| **channel != self.default_channel), ""),
            part("#", self.thread.as_ref(), ""),
            part(" [", self.group.as_ref(), "]"),
            self.is_admin.then(|| " (admin)".to_owned()),
        ];
        parts.iter().flatten().try_for_each(|part| f.write_str(part))
    }
}

pub(super) enum Order {
    Say(String),
    Typing,
    Cancel(Name),
    Reset,
    Status,
    Tasks,
    Cron,
    Heartbeat,
    Interrupted,
    Resolve {
        id: Name,
        retry: bool,
    },
    Outage(Duration),
    Undelivered,
    ResolveReply {
        id: ReplyId,
        resend: bool,
    },
    Reload,
    Unpause,
    /// Look at the current session, and at whether these have settled too.
    Glance(BTreeSet<Name>),
}

pub(super) enum Input {
    Orders(Vec<Order>),
    Note(String),
    Wait(Duration),
    Quit,
}

pub(super) fn read(line: &str, place: &mut Place) -> Result<Input, String> {
    let (name, argument) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    let own = COMMANDS[5..]
        .iter()
        .map(|(form, _)| *form)
        .find(|form| form.split(' ').next().is_some_and(|own| own.eq_ignore_ascii_case(name)));
    let Some(form) = own else {
        return Ok(Input::Orders(Vec::from_iter((!name.is_empty()).then(|| Order::Say(line.to_owned())))));
    };
    let argument = Some(argument.trim()).filter(|argument| !argument.is_empty());
    let usage = || format!("the form is {form}");
    if argument.is_some_and(|argument| !form.contains(' ') || argument.contains(char::is_whitespace)) {
        return Err(usage());
    }
    let (optional, required) = (argument.map(Name::from), || argument.map(Name::from).ok_or_else(usage));
    let time =
        |text: &str| duration::parse(text).map_err(|invalid| format!("{} is not a duration: {invalid}", quoted(text)));
    let order = |order| Ok(Input::Orders(vec![order]));
    match &*name.to_ascii_lowercase() {
        "/session" => place.session = required()?,
        "/channel" => place.channel = required()?,
        "/thread" => place.thread = optional,
        "/owner" => place.owner = optional,
        "/group" => place.group = optional,
        "/expire" => place.expiry = argument.map(time).transpose()?,
        "/admin" => {
            let choice = argument
                .map(|word| ["off", "on"].iter().position(|known| known.eq_ignore_ascii_case(word)).ok_or_else(usage));
            place.is_admin = choice.transpose()?.map_or(!place.is_admin, |index| index == 1);
        }
        "/flood" => {
            let count = argument.map_or(Ok(30), str::parse).ok().filter(|count| (1..=MAX_FLOOD).contains(count));
            let count = count.ok_or_else(|| format!("a flood has 1 to {MAX_FLOOD} messages"))?;
            return Ok(Input::Orders((1..=count).map(|number| Order::Say(format!("flood {number}"))).collect()));
        }
        "/wait" => {
            return Ok(Input::Wait(
                Some(time(&required()?)?).filter(|&wait| wait <= LONGEST_WAIT).ok_or("a wait may last 1d at most")?,
            ));
        }
        "/typing" => return order(Order::Typing),
        "/cancel" => return order(Order::Cancel(required()?)),
        "/reset" => return order(Order::Reset),
        "/status" => return order(Order::Status),
        "/tasks" => return order(Order::Tasks),
        "/cron" => return order(Order::Cron),
        "/heartbeat" => return order(Order::Heartbeat),
        "/interrupted" => return order(Order::Interrupted),
        name @ ("/retry" | "/discard") => return order(Order::Resolve { id: required()?, retry: name == "/retry" }),
        "/outage" => return order(Order::Outage(time(&required()?)?.min(LONGEST_WAIT * 2))),
        "/undelivered" => return order(Order::Undelivered),
        name @ ("/resend" | "/delete") => {
            return order(Order::ResolveReply {
                id: required()?.parse().map_err(|_| usage())?,
                resend: name == "/resend",
            });
        }
        "/reload" => return order(Order::Reload),
        "/unpause" => return order(Order::Unpause),
        "/help" => return Ok(Input::Note(help())),
        "/quit" => return Ok(Input::Quit),
        // The simulated agent looks for these in a turn's first messages, so they must not be steered in.
        name => return order(Order::Say(format!("/queue followup [{}]", &name[1..]))),
    }
    let expiry = place.expiry.map(|after| format!(", and expire after {}", duration::format(after)));
    Ok(Input::Note(format!("Messages now go to {place}{}.", expiry.unwrap_or_default())))
}

fn help() -> String {
    let line = |(form, purpose): &(&str, &str)| {
        if form.len() > 20 { format!("{form}\n{:21}{purpose}", "") } else { format!("{form:20} {purpose}") }
    };
    format!("Anything else that you type is a message.\n{}", COMMANDS.iter().map(line).collect::<Vec<_>>().join("\n"))
}
