use queue_tokio::*;
use tokio::time::sleep;

use crate::{followup, gated_queue, say, seconds};

#[tokio::test(start_paused = true)]
async fn events_say_whose_they_are() {
    let (queue, mut gate, _) = gated_queue(followup().with_cap(1));
    let mut events = queue.events();
    for text in ["a", "b", "c"] {
        queue.submit(say(text).with_owner("ann"));
    }
    sleep(seconds(3)).await;
    gate.next_turn().await.finish(Ok(String::new()));
    for expected in ["typing", "start", "typing", "typing", "fold", "finish", "done", "start", "waited"] {
        let seen = events.next().await.unwrap().unwrap();
        assert_eq!(
            (seen.notice.name(), seen.session.as_deref(), seen.owner.as_deref()),
            (expected, Some("s"), Some("ann"))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_observer_is_told_what_it_missed() {
    let (queue, _gate, _) = gated_queue(followup().with_lane(lane::MAIN, 0));
    let mut events = queue.events();
    (0..5000).for_each(|number| drop(queue.submit(Message::new(number.to_string(), ""))));
    assert_eq!(events.next().await.unwrap().unwrap_err(), Missed(5000 - 4096));
    let (page, cursor) = queue.sessions(0, 4999);
    assert_eq!((page.len(), queue.sessions(cursor.unwrap(), 10).0.len(), queue.sessions(0, 5000).1), (4999, 1, None));
}
