//! An agent that only pretends, for trying the queue.

use std::time::Duration;

use queue_core::text::quoted;
use queue_tokio::{Agent, AskError, Batch, Error, Question, Run, Scope, Shareable, Task, Turn, async_trait, lane};
use tokio::time::sleep;

const MODEL_CALL: Duration = Duration::from_millis(600);
const TOOL_CALL: Duration = Duration::from_millis(1200);
const WORD: Duration = Duration::from_millis(40);

/// Takes about four seconds: two rounds of a model call, a tool call and a seam, then a streamed reply
/// that names the messages that it got. There is no model behind it.
///
/// These words in a turn's first messages change what it does:
///
/// | Word | It |
/// |---|---|
/// | `[hang]` | goes silent and ignores aborts |
/// | `[fail]` | fails |
/// | `[limit]` | meets a rate limit, which pauses its lane for 5 seconds |
/// | `[subagent]` | awaits two subagents |
/// | `[ask]` | asks a question, and waits up to a minute for a yes or a no |
#[derive(Clone, Copy, Debug, Default)]
pub struct Simulated;

#[async_trait]
impl<P: Shareable> Agent<P> for Simulated {
    async fn run(&self, turn: Turn<P>) -> Result<String, Error> {
        let (prompt, mut reply) = (turn.prompt(), String::new());
        let mut said = format!("[simulated] Done with {}", heard(turn.batch()));
        if !turn.batch().superseded().is_empty() {
            let earlier: Vec<_> = turn.batch().superseded().iter().map(|message| quoted(message.text())).collect();
            said += &format!(", in place of {}", earlier.join(" and "));
        }
        for round in 0..2 {
            turn.model(sleep(MODEL_CALL)).await?;
            if round == 0 {
                said += &act_out(&prompt, &turn).await?;
            }
            turn.tool(sleep(TOOL_CALL)).await?;
            said.extend(turn.seam().await?.map(|steer| format!(", steered by {}", heard(&steer))));
        }
        loop {
            said.push('.');
            turn.model(async {
                for word in said.split_inclusive(' ') {
                    turn.stream(word);
                    sleep(WORD.min(Duration::from_secs(12) / said.len() as u32)).await;
                }
            })
            .await?;
            reply += &said;
            let Some(steer) = turn.last_seam().await? else { return Ok(reply) };
            reply += "\n\n";
            said = format!("[simulated] And now with {}", heard(&steer));
        }
    }
}

async fn act_out<P: Shareable>(prompt: &str, turn: &Turn<P>) -> Result<String, Error> {
    let asks_for = |word| prompt.contains(word);
    if asks_for("[hang]") {
        std::future::pending().await
    } else if asks_for("[fail]") {
        Err("the simulated agent was asked to fail".into())
    } else if asks_for("[limit]") {
        Err(turn.retry_after(Scope::Lane, Duration::from_secs(5)).into())
    } else if asks_for("[subagent]") {
        let work = |run: Run<P>| async move { Ok(run.model(sleep(2 * TOOL_CALL)).await?) };
        let children =
            turn.children(["research", "review"].map(|id| (Task::new(lane::SUBAGENT).with_id(id), work))).await;
        Ok(format!(", helped by {} subagents", children.iter().flatten().count()))
    } else if asks_for("[ask]") {
        let question = Question::new("[simulated] Shall I go ahead?").with_choices(["yes", "no"]);
        Ok(match turn.question(question.with_timeout(Duration::from_mins(1))).await {
            Ok(Some(answer)) => format!(", and you answered {}", heard(answer.batch())),
            Err(AskError::Aborted(aborted)) => return Err(aborted.into()),
            _ => ", with no answer".to_owned(),
        })
    } else {
        Ok(String::new())
    }
}

fn heard<P>(batch: &Batch<P>) -> String {
    let summary = (!batch.summarized().is_empty()).then(|| format!("a summary of {}", batch.summarized().len()));
    let whole = batch.messages().iter().map(|message| quoted(message.text()));
    summary.into_iter().chain(whole).collect::<Vec<_>>().join(" and ")
}
