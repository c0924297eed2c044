//! What goes into a commit. What follows from one is in `queue-cli`'s scenarios.

use queue_core::store::{Changes, CommitDue, CommitResult, Log, Snapshot, Write};
use queue_core::*;

use crate::{commit, handle, send};

const DAY: u64 = 24 * 3_600_000;

fn stored_at(millis: u64, settings: Settings, snapshot: Snapshot) -> Machine {
    let mut machine = Machine::new(settings);
    machine.restore(Time::from_millis(millis), snapshot, ()).for_each(drop);
    machine
}

fn stored(settings: Settings) -> Machine {
    stored_at(0, settings, Snapshot::default())
}

fn messages_in(changes: &Changes) -> Vec<String> {
    let describe = |(item, write): (&ItemId, &Write<_, _>)| match write {
        Write::Put(..) => format!("put {item}"),
        Write::Update(_) => format!("update {item}"),
        Write::Delete => format!("delete {item}"),
    };
    changes.messages.iter().map(describe).collect()
}

fn with_id(id: &str) -> Message {
    Message::new("s", "").with_id(id)
}

#[test]
fn with_no_store_nothing_is_due() {
    let mut machine = Machine::new(Settings::default());
    send(&mut machine, with_id("a"));
    assert_eq!(machine.commit_due(), CommitDue::No);
}

#[test]
fn only_what_has_changed_is_committed() {
    let mut machine = stored(Settings::default().with_mode(Mode::Followup).with_cap(2));
    let mut after = |id| {
        send(&mut machine, with_id(id));
        messages_in(&commit(&mut machine))
    };
    assert_eq!(["a", "b", "c", "d"].map(&mut after), [&["put 1"][..], &["put 2"], &["put 3"], &["update 2", "put 4"]]);
}

#[test]
fn a_reply_is_in_the_commit_of_the_outcome_that_it_reports() {
    let mut machine = Machine::new(Settings::default()).with_outlet(Outlet::Host);
    machine.restore(Time::ZERO, Snapshot::default(), ()).for_each(drop);
    send(&mut machine, with_id("a"));
    commit(&mut machine);
    let ended = handle(&mut machine, 0, Event::Finish { run: RunId::new(1), ending: Ending::Failed, lingering: true });
    assert!(!ended.iter().any(|action| matches!(action, Action::End { .. } | Action::Deliver { .. })));
    let changes = commit(&mut machine);
    assert_eq!((messages_in(&changes), changes.replies.len(), changes.ids.len()), (vec!["delete 1".into()], 1, 1));
    assert_eq!(Vec::from_iter(changes.runs.values()), [&None]);
}

/// Has one message end at `millis`, and gives what the store then holds.
fn one_id_at(millis: u64, earlier: Snapshot) -> Snapshot {
    let mut facts = std::collections::BTreeMap::from_iter(earlier.facts.clone());
    let mut ids = earlier.ids.clone();
    let mut machine = stored_at(millis, Settings::default(), earlier);
    send(&mut machine, Message::new("s", "/queue").with_id(millis.to_string()));
    let changes = commit(&mut machine);
    for (key, fact) in &changes.facts {
        fact.clone().map(|fact| facts.insert(key.clone(), fact)).unwrap_or_else(|| facts.remove(key));
    }
    ids.extend(changes.ids.iter().cloned());
    Snapshot { facts: facts.into_iter().collect(), ids, ..Snapshot::default() }
}

#[test]
fn an_idle_queue_forgets_its_ids_even_after_a_start_with_the_clock_a_year_ahead() {
    let snapshot = one_id_at(DAY, one_id_at(366 * DAY, Snapshot::default()));
    let mut machine = stored_at(DAY, Settings::default(), snapshot);
    while let Some(deadline) = machine.next_deadline() {
        assert!(deadline.as_millis() < 3 * DAY);
        handle(&mut machine, deadline.as_millis(), Event::Tick);
    }
    assert_eq!(machine.status().remembered_ids, 0);
    assert!(commit(&mut machine).forget.iter().any(|forget| forget.log == Log::Ids && forget.through > 1));
}

fn ends_in(actions: &[Action]) -> Vec<(u64, &'static str)> {
    let end = |action: &Action| match action {
        Action::End { work, outcome, .. } => Some((work.item().get(), outcome.name())),
        _ => None,
    };
    actions.iter().filter_map(end).collect()
}

#[test]
fn the_last_commit_is_tried_again_without_what_cannot_be_stored() {
    let mut machine = stored(Settings::default().with_lane(lane::MAIN, 0));
    send(&mut machine, with_id("good"));
    send(&mut machine, with_id("bad"));
    handle(&mut machine, 0, Event::Close);
    machine.begin_commit().unwrap();
    let refused = handle(&mut machine, 0, Event::Committed(CommitResult::Rejected(vec![ItemId::new(2)])));
    assert_eq!(ends_in(&refused), [(2, "store")]);
    assert_eq!(messages_in(&machine.begin_commit().unwrap()), ["put 1"]);
    assert_eq!(ends_in(&handle(&mut machine, 0, Event::Committed(CommitResult::Done))), [(1, "deferred")]);
    assert!(machine.has_finished_with_store());
}

#[test]
fn no_change_is_said_to_be_stored_after_the_close() {
    let mut machine = stored(Settings::default());
    handle(&mut machine, 0, Event::Close);
    handle(&mut machine, 0, Event::Keep("token".into(), None));
    let answer = handle(&mut machine, 0, Event::Sync(()));
    assert!(matches!(answer[..], [Action::Receipt { receipt: Receipt::Unknown, .. }]));
}

#[test]
fn stops_do_not_pile_up_while_the_store_fails() {
    let mut machine = stored(Settings::default());
    send(&mut machine, with_id("a"));
    machine.begin_commit().unwrap();
    handle(&mut machine, 0, Event::Committed(CommitResult::NotApplied));
    assert_eq!(ends_in(&send(&mut machine, Message::new("s", "/stop"))), [(2, "command")]);
}

#[test]
fn an_agent_has_its_time_to_forget_from_when_it_is_told() {
    let mut machine = Machine::new(Settings::default()).with_settling();
    machine.restore(Time::ZERO, Snapshot::default(), ()).for_each(drop);
    let command = Box::new(Command::ResetSession);
    handle(&mut machine, 0, Event::Command { session: "s".into(), channel: "".into(), by: Requester::ADMIN, command });
    send(&mut machine, with_id("a"));
    machine.begin_commit().unwrap();
    let late = handle(&mut machine, 600_000, Event::Committed(CommitResult::Done));
    assert!(late.iter().any(|action| matches!(action, Action::Forget { .. })));
    assert_eq!(machine.status().active, 0);
}

fn with_ids_left_to_store() -> Machine {
    let mut machine = stored(Settings::default().with_remembered_ids(1));
    for id in ["a", "b"] {
        send(&mut machine, Message::new("s", "/queue").with_id(id));
    }
    commit(&mut machine);
    machine
}

#[test]
fn after_the_close_no_message_waits_for_the_store_to_be_asked() {
    let mut machine = with_ids_left_to_store();
    assert!(machine.ids_left_to_store().is_some());
    handle(&mut machine, 0, Event::Close);
    assert_eq!(ends_in(&send(&mut machine, with_id("c"))), [(3, "shutdown")]);
}

#[test]
fn the_store_is_asked_for_ids_only_while_a_message_waits_for_one() {
    let mut machine = with_ids_left_to_store();
    assert!(!machine.has_ids_to_recall());
    send(&mut machine, with_id("c"));
    assert!(machine.has_ids_to_recall());
    let through = machine.ids_to_recall().unwrap().through;
    handle(&mut machine, 0, Event::Recalled { through, found: Some(Vec::new()) });
    assert!(!machine.has_ids_to_recall());
}

#[test]
fn a_shutdown_ends_when_its_last_run_has_and_not_at_its_deadline() {
    let mut machine = Machine::new(Settings::default());
    send(&mut machine, with_id("a"));
    handle(&mut machine, 0, Event::Shutdown { deadline: Time::from_millis(DAY) });
    assert!(!machine.has_wound_down());
    handle(&mut machine, 0, Event::Finish { run: RunId::new(1), ending: Ending::Completed, lingering: false });
    assert!(machine.has_wound_down());
}

#[test]
fn a_stop_overtakes_only_its_senders_unchecked_messages_in_its_session() {
    let mut machine = with_ids_left_to_store();
    for (session, owner) in [("s", "ann"), ("s", "bob"), ("t", "ann")] {
        send(&mut machine, Message::new(session, "").with_owner(owner).with_id(owner));
    }
    let (by, command) = (Requester::owner("ann"), Box::new(Command::Stop));
    handle(&mut machine, 0, Event::Command { session: "s".into(), channel: "".into(), by, command });
    let through = machine.ids_to_recall().unwrap().through;
    let checked = handle(&mut machine, 0, Event::Recalled { through, found: Some(Vec::new()) });
    assert_eq!(ends_in(&checked), [(3, "cancelled")]);
}

#[test]
fn a_stop_during_a_redelivery_keeps_the_stored_outcome() {
    let mut first = stored(Settings::default());
    send(&mut first, with_id("c"));
    commit(&mut first);
    handle(&mut first, 0, Event::Finish { run: RunId::new(1), ending: Ending::Completed, lingering: false });
    let completed = first.remembered("s", None, "c").unwrap();

    let mut machine = with_ids_left_to_store();
    send(&mut machine, with_id("c"));
    let (by, command) = (Requester::ADMIN, Box::new(Command::Stop));
    handle(&mut machine, 0, Event::Command { session: "s".into(), channel: "".into(), by, command });
    let through = machine.ids_to_recall().unwrap().through;
    let checked = handle(&mut machine, 0, Event::Recalled { through, found: Some(vec![completed]) });
    assert_eq!(ends_in(&checked), [(3, "duplicate")]);
}

#[test]
fn a_timed_recovery_ends_after_half_a_second_and_no_other_does() {
    let mut first = stored(Settings::default());
    send(&mut first, with_id("a"));
    let changes = commit(&mut first);
    let Some(Write::Put(message, standing)) = changes.messages.values().next() else { panic!("it is stored") };
    for (is_timed, expected) in [(true, [true, false]), (false, [true, true])] {
        let machine = Machine::new(Settings::default());
        let mut machine = if is_timed { machine.with_timed_recovery() } else { machine };
        let runs = changes.runs.iter().map(|(&id, run)| (id, run.clone().unwrap())).collect();
        let snapshot = Snapshot { messages: vec![(message.clone(), *standing)], runs, ..Snapshot::default() };
        machine.restore(Time::ZERO, snapshot, ()).for_each(drop);
        let awaits_recovery = [499, 500].map(|millis| {
            handle(&mut machine, millis, Event::Tick);
            machine.awaits_recovery()
        });
        assert_eq!(awaits_recovery, expected);
    }
}
