use std::future::pending;

use queue_tokio::*;
use tokio::time::{Instant, sleep, timeout};

use crate::{abort_reason, followup, gated_queue, say, seconds};

#[tokio::test(start_paused = true)]
async fn a_ticket_tells_the_admission_each_change_and_the_shared_answer() {
    let (queue, mut gate, _) = gated_queue(Settings::default().with_cap(1));
    let first = queue.submit(say("a"));
    let turn = gate.next_turn().await;
    let (mut folded, run) = (queue.submit(say("b")), turn.id());
    queue.submit(say("c"));
    assert_eq!((first.admission(), folded.admission()), (Admission::Started(run), Admission::Steering(run)));
    assert_eq!(turn.seam().await.unwrap().unwrap().summarized()[0].text(), "b");
    let mut late = queue.submit(say("d"));
    turn.finish(Ok("one".into()));
    assert_eq!(
        [folded.update().await, folded.update().await, folded.update().await],
        [Some(Update::Summarized), Some(Update::SteeredIn(run)), None]
    );
    assert_eq!((first.await.answer().unwrap().as_str(), folded.await.answer().unwrap().as_str()), ("one", "one"));
    assert_eq!(late.update().await, Some(Update::FellBack));
}

#[tokio::test(start_paused = true)]
async fn the_timer_starts_a_turn_when_its_window_ends() {
    let (queue, mut gate, _) = gated_queue(Settings::default().with_mode(Mode::Collect));
    queue.set_channel_debounce("slack", seconds(2));
    let started = Instant::now();
    let ticket = queue.submit(say("a").with_route(Route::new("Slack")));
    assert!(matches!(ticket.admission(), Admission::Waiting { position: 1, reason: Wait::QuietWindow(_) }));
    sleep(seconds(1)).await;
    queue.typing("s", &Requester::ANONYMOUS);
    gate.next_turn().await;
    assert_eq!(started.elapsed(), seconds(3));
}

#[tokio::test(start_paused = true)]
async fn after_the_last_seam_nothing_is_steered_in() {
    let (queue, mut gate, _) = gated_queue(Settings::default());
    queue.submit(say("a"));
    let turn = gate.next_turn().await;
    queue.submit(say("b"));
    assert_eq!(turn.last_seam().await.unwrap().unwrap().prompt(), "b");
    assert!(turn.last_seam().await.unwrap().is_none());
    assert!(matches!(queue.submit(say("c")).admission(), Admission::Waiting { .. }));
}

#[tokio::test(start_paused = true)]
async fn a_push_that_is_not_confirmed_gets_a_later_turn() {
    let (queue, mut gate, _) = gated_queue(Settings::default());
    queue.submit(say("a"));
    let turn = gate.next_turn().await;
    turn.set_steering(Steering::Push);
    queue.submit(say("confirmed"));
    turn.confirm(&turn.pushed().await.unwrap());
    queue.submit(say("lost by the agent"));
    turn.pushed().await.unwrap();
    turn.finish(Ok(String::new()));
    assert_eq!(gate.next_turn().await.prompt(), "lost by the agent");
}

#[tokio::test(start_paused = true)]
async fn a_question_gets_its_answer_in_any_mode_and_frees_the_slot() {
    let (queue, mut gate, _) = gated_queue(followup().with_lane(lane::MAIN, 1));
    queue.submit(say("deploy"));
    let turn = gate.next_turn().await;
    assert_eq!(turn.ask(async { Err::<(), _>("HTTP 500") }).await.unwrap_err(), AskError::NotSent("HTTP 500".into()));
    let early = async { drop(queue.submit(say("before it was shown"))) };
    let (answer, _) = tokio::join!(biased; turn.ask(early), async { drop(queue.submit(say("yes"))) });
    assert_eq!(answer.unwrap().prompt(), "yes");
    queue.submit(Message::new("other", "b"));
    assert!(timeout(seconds(3599), turn.ask(async {})).await.is_err());
    assert_eq!(gate.next_turn().await.prompt(), "b");
    assert!(matches!(queue.submit(say("too late")).admission(), Admission::Waiting { .. }));
}

#[tokio::test(start_paused = true)]
async fn an_abort_ends_a_call_and_cancels_the_token() {
    let (queue, mut gate, log) = gated_queue(Settings::default());
    let ticket = queue.submit(say("a").with_id("1"));
    let turn = gate.next_turn().await;
    let token = turn.cancellation();
    let cancel = async { queue.cancel(Target::id("s", "1"), &Requester::ANONYMOUS) };
    let (call, cancelled) = tokio::join!(turn.tool(pending::<()>()), cancel);
    assert_eq!((call, cancelled), (Err(Aborted(AbortReason::Cancel)), Ok(Cancelled::Aborting(turn.id()))));
    assert!(token.is_cancelled() && turn.cancellation().is_cancelled() && turn.seam().await.is_err());
    turn.finish(Ok("too late".into()));
    assert_eq!((ticket.await.answer(), log.take()), (None, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_hung_run_is_dropped_and_its_sender_is_told() {
    let (queue, mut gate, log) = gated_queue(followup());
    let (started, ticket) = (Instant::now(), queue.submit(say("a")));
    queue.submit(say("b"));
    drop(gate.next_turn().await);
    assert_eq!(abort_reason(ticket.await.outcome()), Some(AbortReason::Stalled));
    assert_eq!((gate.next_turn().await.prompt(), started.elapsed()), ("b".into(), seconds(375)));
    assert_eq!(log.take(), ["Sorry, the run was ended early, because it showed no progress for too long."]);
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_hangs_in_a_later_run_is_dropped_too() {
    let queue = Queue::builder(followup()).agent(|_, turn| async move {
        if turn.prompt() == "hang" {
            pending().await
        } else {
            sleep(seconds(1)).await
        }
        Ok(turn.prompt())
    });
    let last = ["a", "hang", "hang", "b"].map(|text| queue.submit(say(text))).into_iter().next_back().unwrap();
    assert_eq!(last.await.answer().unwrap(), "b");
}

#[tokio::test(start_paused = true)]
async fn long_healthy_work_is_left_alone() {
    let queue = Queue::builder(Settings::default()).agent(|_, turn| async move {
        turn.model(sleep(seconds(350))).await?;
        turn.tool(sleep(seconds(890))).await?;
        turn.person(sleep(seconds(86_400))).await?;
        for _ in 0..10 {
            sleep(seconds(300)).await;
            turn.progress();
        }
        Ok("done".into())
    });
    assert_eq!(queue.submit(say("a")).await.answer().unwrap(), "done");
}

#[tokio::test(start_paused = true)]
async fn a_guard_that_outlives_its_run_holds_the_session_and_not_the_slot() {
    let (queue, mut gate, _) = gated_queue(followup().with_lane(lane::MAIN, 1));
    let started = Instant::now();
    for message in [say("a"), say("b"), Message::new("other", "c")] {
        queue.submit(message);
    }
    let turn = gate.next_turn().await;
    let guard = turn.guard(Activity::Tool);
    turn.finish(Ok(String::new()));
    tokio::spawn(async move {
        for _ in 0..3 {
            sleep(seconds(100)).await;
            guard.progress();
        }
    });
    gate.next_turn().await.finish(Ok(String::new()));
    assert_eq!((gate.next_turn().await.prompt(), started.elapsed()), ("b".into(), seconds(300)));
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_pauses_and_is_told_once_after_three_attempts() {
    let (queue, mut gate, log) = gated_queue(followup());
    let (started, mut ticket) = (Instant::now(), queue.submit(say("a")));
    for _ in 0..3 {
        let turn = gate.next_turn().await;
        let limited = turn.retry_after(Scope::Lane, seconds(10));
        turn.finish(Err(limited.into()));
    }
    assert_eq!(ticket.update().await, Some(Update::Retrying));
    assert_eq!(ticket.await.failure().unwrap().to_string(), "a rate limit was reached: retry after 10s");
    assert_eq!(
        (started.elapsed(), log.take()),
        (seconds(20), vec!["Sorry, a rate limit was reached. Please try again later.".into()])
    );
}

#[tokio::test(start_paused = true)]
async fn a_reload_applies_to_what_waits() {
    let (queue, mut gate, _) = gated_queue(followup().with_lane(lane::MAIN, 0));
    for text in ["a", "b"] {
        queue.submit(say(text));
    }
    queue.change_settings(|settings| settings.with_lane(lane::MAIN, 1).with_mode(Mode::Collect));
    assert_eq!(gate.next_turn().await.batch().messages().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn payload_reply_and_error_keep_their_types() {
    struct Photo(u32);
    let builder = Queue::builder(followup().with_cap(1).with_drop(DropPolicy::New))
        .payload::<Photo>()
        .reply::<u32>()
        .error::<char>();
    let queue = builder.agent(|_, turn| async move { turn.batch().all()[0].payload().0.checked_sub(1).ok_or('x') });
    let [answered, failed, refused] = [8, 0, 5].map(|number| queue.submit(say("").with_payload(Photo(number))));
    assert_eq!(answered.await.answer(), Some(&7));
    assert!(matches!(failed.await.failure(), Some(Failure::Error('x'))));
    assert_eq!(refused.await.into_message().unwrap().payload().0, 5);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_has_ended_can_submit_nothing() {
    let (queue, mut gate, _) = crate::gated_queue(Settings::default());
    let ticket = queue.submit(say("a"));
    let held = gate.next_turn().await;
    let turn = Turn::clone(&held);
    held.finish(Ok("done".into()));
    ticket.await;
    assert_eq!(turn.submit(say("late")), Admission::Refused(DropReason::Cancelled));
    assert!(turn.task(lane::CRON, |_| async { Ok(()) }).await.is_err());
}
