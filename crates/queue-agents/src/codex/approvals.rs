//! What Codex asks of a person.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use queue_core::text::printable;
use queue_tokio::{Name, Question, Route, Shareable, Turn};
use serde_json::{Map, Value, json};

use super::wire::{
    Answered, Answers, Asked, CommandKind, Decided, Decision, Elicited, Granted, InputQuestion, ItemKind,
};
use crate::kit::{Approver, Details};

/// The fields of a request that grant nothing: ids, and offers of more than is ever accepted.
const UNSHOWN: [&str; 11] = [
    "threadId",
    "turnId",
    "itemId",
    "approvalId",
    "elicitationId",
    "startedAtMs",
    "mode",
    "commandActions",
    "availableDecisions",
    "proposedExecpolicyAmendment",
    "proposedNetworkPolicyAmendments",
];

/// Something that Codex may do only if a person allows it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Approval {
    /// The run's session.
    pub session: Name,
    /// Where to ask.
    pub route: Route,
    /// Whom to ask.
    pub owner: Option<Name>,
    /// All that Codex wants, in lines such as "run: rm -r build". The model wrote it, so show it as plain text.
    pub request: String,
}

pub(super) type Decide = Arc<dyn Fn(Approval) -> BoxFuture<'static, bool> + Send + Sync>;

/// Whom a turn asks.
pub(super) struct Person<P> {
    pub(super) turn: Turn<P>,
    pub(super) approver: Approver,
    pub(super) decide: Option<Decide>,
}

/// What a yes would grant. `items` are the tool calls that are open, of which a request may give only the id.
pub(super) fn describe(asked: &Asked, items: &HashMap<String, ItemKind>) -> Details {
    let mut details = Details::default();
    let rest = match asked {
        Asked::Command { params } => {
            let announced = match items.get(&params.item_id) {
                Some(ItemKind::CommandExecution { command }) => Some(command),
                _ => None,
            };
            let is_typed = matches!(params.kind, Some(CommandKind::WriteStdin));
            let command = params.command.iter().chain(announced).find(|command| !command.trim().is_empty());
            details.add(
                if is_typed { "type into a running command" } else { "run" },
                command.map_or("(Codex does not say what)", String::as_str),
            );
            &params.rest
        }
        Asked::Files { params } => {
            match items.get(&params.item_id) {
                Some(ItemKind::FileChange { changes }) => changes.iter().for_each(|it| details.add_json("change", it)),
                _ => details.add("change", "(Codex does not say which files)"),
            }
            &params.rest
        }
        Asked::Permissions { params } => {
            details.add("use", "more permissions, for the rest of this turn");
            details.add_json("permissions", &params.permissions);
            &params.rest
        }
        Asked::Elicitation { params } => {
            details.add("say yes to the MCP server", &params.server_name);
            &params.rest
        }
        Asked::Input { .. } => return details,
    };
    for (name, value) in rest.iter().filter(|(name, _)| !UNSHOWN.contains(&name.as_str())) {
        details.add_json(name, value);
    }
    details
}

impl<P: Shareable> Person<P> {
    /// The result to give Codex.
    pub(super) async fn answer(&self, asked: Asked, details: Details) -> Value {
        let decision = |is_allowed| if is_allowed { Decision::Accept } else { Decision::Decline };
        match asked {
            Asked::Command { .. } | Asked::Files { .. } => {
                json!(Decided { decision: decision(self.allows(&details).await) })
            }
            Asked::Permissions { params } => {
                json!(Granted { permissions: if self.allows(&details).await { params.permissions } else { json!({}) } })
            }
            Asked::Elicitation { params } => {
                let is_form = params.requested_schema.and_then(|form| form.required).is_some_and(|all| !all.is_empty());
                if is_form {
                    let _ = self.turn.say(format!("Declined, since a form cannot be filled in here:\n{details}")).await;
                }
                let is_allowed = !is_form && self.allows(&details).await;
                json!(Elicited { action: decision(is_allowed), content: is_allowed.then(Map::new) })
            }
            Asked::Input { params } => {
                let mut answers = BTreeMap::new();
                for question in params.questions {
                    let Some(answer) = self.ask(&question).await else { break };
                    answers.insert(question.id, Answers { answers: vec![answer] });
                }
                json!(Answered { answers })
            }
        }
    }

    async fn allows(&self, details: &Details) -> bool {
        let Self { turn, approver, decide } = self;
        let Some(decide) = decide else { return approver.allows(turn, details).await };
        let approval = Approval {
            session: turn.session().into(),
            route: turn.route().clone(),
            owner: turn.owner().map(Into::into),
            request: details.to_string(),
        };
        turn.person(decide(approval)).await.unwrap_or(false)
    }

    async fn ask(&self, asked: &InputQuestion) -> Option<String> {
        let options = asked.options.as_deref().unwrap_or_default();
        let listed: String =
            options.iter().map(|option| format!("\n{}: {}", option.label, option.description)).collect();
        let text = printable(&format!("{}{listed}", asked.question));
        if asked.is_secret {
            let _ = self.turn.say(format!("Left unanswered, since a chat is no place for a secret:\n{text}")).await;
            return None;
        }
        let choices = options.iter().map(|option| &option.label).filter(|_| !asked.is_other);
        let answer = self.approver.ask(&self.turn, Question::new(text).with_choices(choices)).await?;
        Some(answer.choice().unwrap_or(answer.text()).to_owned())
    }
}
