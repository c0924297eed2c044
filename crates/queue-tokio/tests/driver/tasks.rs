use std::future::pending;

use queue_tokio::*;
use tokio::time::{sleep, timeout};

use crate::{followup, gated_queue, say, seconds};

#[tokio::test(start_paused = true)]
async fn a_task_gives_its_value_or_why_it_has_none() {
    let (queue, _gate, _) = gated_queue(Settings::default());
    let value = queue.task(lane::CRON, |_| async { Ok(vec![1]) });
    let failed = queue.task::<(), _, _>(lane::CRON, |_| async { Err("no".into()) });
    let cancelled = queue.task(lane::CRON, |_| async { Ok(()) });
    assert_eq!(queue.tasks().len(), 3);
    assert_eq!(queue.cancel(Target::Task(cancelled.item()), &Requester::ADMIN), Ok(Cancelled::Dropped));
    assert_eq!(value.await.unwrap(), [1]);
    assert_eq!(failed.await.unwrap_err().to_string(), "the task failed: no");
    assert!(matches!(cancelled.await, Err(TaskError::Dropped(DropReason::Cancelled))));
}

#[tokio::test(start_paused = true)]
async fn children_in_their_parents_lane_and_session_do_not_deadlock() {
    let queue =
        Queue::builder(followup().with_lane(lane::MAIN, 1)).agent(|_, turn| async move {
            let child = |number: u32| {
                move |run: Run| async move {
                    Ok(run.child(Task::heartbeat("s"), move |_| async move { Ok(number * 2) }).await?)
                }
            };
            let doubled = turn.children((1..=3).map(|number| (Task::heartbeat("s"), child(number)))).await;
            Ok(format!("{:?}", doubled.into_iter().collect::<Result<Vec<_>, _>>()?))
        });
    assert_eq!(queue.submit(say("a")).await.answer().unwrap(), "[2, 4, 6]");
}

#[tokio::test(start_paused = true)]
async fn a_child_that_nobody_awaits_is_cancelled() {
    let (queue, mut gate, _) = gated_queue(Settings::default());
    queue.submit(say("a"));
    let turn = gate.next_turn().await;
    let child = turn.child(lane::SUBAGENT, |run| async move { Ok(run.tool(pending::<()>()).await?) });
    assert!(timeout(seconds(1), child).await.is_err());
    sleep(seconds(1)).await;
    assert_eq!(queue.tasks(), []);
}

#[tokio::test(start_paused = true)]
async fn a_stop_reaches_children_but_not_a_detached_task() {
    let (queue, mut gate, _) = gated_queue(Settings::default());
    queue.submit(say("a"));
    let turn = gate.next_turn().await;
    let work = |run: Run| async move { Ok(run.tool(sleep(seconds(5))).await?) };
    let detached = turn.task(lane::CRON, work);
    let (child, _) = tokio::join!(turn.child(lane::SUBAGENT, work), async { queue.stop("s", &Requester::ADMIN) });
    assert!(matches!(child, Err(TaskError::Aborted(AbortReason::Parent))));
    assert!(detached.await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_child_is_its_parents_owners_to_cancel() {
    let (queue, mut gate, _) = gated_queue(Settings::default());
    queue.submit(say("a").with_owner("ann"));
    let turn = gate.next_turn().await;
    let cancel = async {
        let child = Target::Task(queue.tasks()[0].subject.item);
        [Requester::ANONYMOUS, Requester::owner("ann")].map(|by| queue.cancel(child.clone(), &by).is_ok())
    };
    let child = turn.child(lane::SUBAGENT, |run| async move { Ok(run.aborted().await) });
    assert_eq!(tokio::join!(biased; child, cancel).1, [false, true]);
}
