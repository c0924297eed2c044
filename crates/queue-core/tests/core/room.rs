//! What counts toward the limits, and what gives way to them.

use queue_core::*;

use crate::{handle, send};

fn limited(limit: Limit, max: u64, outlet: Outlet) -> Machine {
    Machine::new(Settings::default().with_limit(limit, max)).with_outlet(outlet)
}

fn is_refused(actions: &[Action]) -> bool {
    matches!(actions[0], Action::Arrived { admission: Admission::Refused(_), .. })
}

fn say(machine: &mut Machine, text: String) -> Vec<Action> {
    handle(machine, 0, Event::Say { run: RunId::new(1), text: text.into(), data: None, key: None })
}

#[test]
fn a_message_too_large_for_the_whole_queue_still_gets_its_notice() {
    let mut machine = limited(Limit::WaitingBytes, 1000, Outlet::Host);
    let actions = send(&mut machine, Message::new("s", "x".repeat(500_000)));
    let notice = |action: &Action| if let Action::Deliver { reply, .. } = action { Some(reply.clone()) } else { None };
    assert_eq!(actions.iter().find_map(notice).unwrap().to.text(), "");
}

#[test]
fn the_notices_of_refusals_do_not_pile_up() {
    let mut machine = limited(Limit::WaitingBytes, 1000, Outlet::Bridges);
    for session in 0..5000 {
        assert!(is_refused(&send(&mut machine, Message::new(session.to_string(), "x".repeat(2000)))));
    }
    let status = machine.status();
    assert!(status.replies > 0 && status.waiting_bytes < 200_000, "{status:?}");
}

#[test]
fn a_questions_text_and_choices_take_room() {
    let bytes_with = |question: Question| {
        let mut machine = Machine::new(Settings::default()).with_outlet(Outlet::Bridges);
        send(&mut machine, Message::new("s", "refund"));
        handle(&mut machine, 0, Event::Ask { run: RunId::new(1), question: Box::new(question), key: None });
        machine.status().waiting_bytes
    };
    let least = bytes_with(Question::new("?"));
    assert!(bytes_with(Question::new("?".repeat(501))) >= least + 500);
    assert!(bytes_with(Question::new("?").with_choices(["y".repeat(500)])) >= least + 500);
}

#[test]
fn a_reply_that_was_seen_gives_way_but_not_to_what_could_never_fit() {
    let mut machine = limited(Limit::WaitingBytes, 10_000, Outlet::Bridges);
    send(&mut machine, Message::new("s", "a"));
    say(&mut machine, "x".repeat(6000));
    let reply = machine.replies().next().unwrap().0.id;
    handle(&mut machine, 0, Event::Seen(reply));

    assert!(is_refused(&send(&mut machine, Message::new("t", "x".repeat(20_000)))));
    assert!(machine.reply(reply).is_some());
    assert!(!is_refused(&send(&mut machine, Message::new("t", "x".repeat(6000)))));
    assert!(machine.reply(reply).is_none());
}

#[test]
fn an_owner_has_only_their_share_of_ids_until_they_are_cleared() {
    let mut machine = limited(Limit::HistoryBytes, 100_000, Outlet::None);
    let command = |owner: &str, id: usize| Message::new("s", "/queue").with_owner(owner).with_id(id.to_string());
    send(&mut machine, command("bob", 0));
    // What a clear fails to give back would add up, and push Bob's id out.
    for _ in 0..20 {
        assert!((1..1000).all(|id| !is_refused(&send(&mut machine, command("ann", id)))));
        let remembered = (1..1000).filter(|id| machine.remembered("s", None, &id.to_string()).is_some()).count();
        assert!((10..500).contains(&remembered), "{remembered}");
        handle(&mut machine, 0, Event::ClearOwner("ann".into()));
    }
    handle(&mut machine, 3_600_000, Event::Tick);
    assert!(machine.remembered("s", None, "0").is_some());
}

#[test]
fn neither_a_task_nor_a_summarized_message_counts_toward_the_cap() {
    let mut machine = Machine::new(Settings::default().with_mode(Mode::Followup).with_cap(2));
    send(&mut machine, Message::new("s", "running"));
    let task = Box::new(Task::from("cron").with_session("s"));
    handle(&mut machine, 0, Event::Task { task, parent: None, tag: () });
    let summarized = ["a", "b", "c", "d"].map(|text| {
        let actions = send(&mut machine, Message::new("s", text));
        actions.iter().filter(|action| matches!(action, Action::Summarize(_))).count()
    });
    assert_eq!(summarized, [0, 0, 1, 1]);
}
