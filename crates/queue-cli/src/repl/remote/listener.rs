//! Turns a gateway's notifications into output.

use std::collections::HashSet;

use queue_core::Time;
use queue_gateway::api::{Event, Missed, Notification, Preview, Reply};

use crate::repl::screen::Output;
use crate::repl::{Outlet, Streaming};

pub(super) struct Listener {
    streaming: Streaming,
    outlet: Outlet,
    shown: HashSet<u64>,
}

impl Listener {
    pub(super) fn new(streaming: Streaming, outlet: Outlet) -> Self {
        Self { streaming, outlet, shown: HashSet::new() }
    }

    pub(super) fn show(&self, output: Output) {
        let _ = self.outlet.send(output);
    }

    pub(super) fn hear(&mut self, notification: Notification) {
        match notification {
            Notification::Event(Event { action, .. }) if action == "reply" => {}
            Notification::Event(Event { t, label, detail, session_key, text, .. }) => {
                self.show(Output::Event { at: Time::from_millis(t), label, detail, session: session_key, text });
            }
            Notification::Stream(Preview { to, text, closed, .. }) => match self.streaming {
                Streaming::Partial | Streaming::Block if closed => self.show(Output::piece(to.session_key, text)),
                Streaming::Partial => self.show(Output::Preview { session: to.session_key, text }),
                Streaming::Block | Streaming::Off => {}
            },
            Notification::Reply(reply) => self.reply(reply),
            Notification::Missed(Missed { count }) => {
                self.show(Output::Note(format!("(the readout missed {count} events)")))
            }
            Notification::Delta(_) => {}
        }
    }

    pub(super) fn reply(&mut self, reply: Reply) {
        let was_streamed = reply.streamed && self.streaming != Streaming::Off;
        if self.shown.insert(reply.id) && !was_streamed {
            let text = reply.error.unwrap_or(reply.text);
            self.show(Output::reply(reply.to.session_key, reply.kind, text, &reply.choices.unwrap_or_default()));
        }
    }
}
