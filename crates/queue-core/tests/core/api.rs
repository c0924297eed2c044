use std::sync::Arc;
use std::time::Duration;

use queue_core::*;

use crate::{handle, send};

fn command<P: Send + Sync + 'static>(machine: &mut Machine<P>, by: Requester, command: Command) -> ReplyKind {
    let event = Event::Command { session: "s".into(), channel: "".into(), by, command: Box::new(command) };
    let reply = |action| if let Action::Command { reply, .. } = action { Some(reply.kind.clone()) } else { None };
    handle(machine, 0, event).into_iter().find_map(reply).unwrap()
}

fn task(machine: &mut Machine, task: Task) -> Vec<Action> {
    handle(machine, 0, Event::Task { task: Box::new(task), parent: None, tag: () })
}

fn refusal<P>(actions: &[Action<P>]) -> Option<DropReason> {
    if let [Action::Arrived { admission: Admission::Refused(reason), .. }, Action::End { .. }] = *actions {
        Some(reason)
    } else {
        None
    }
}

#[test]
fn the_defaults_are_the_documented_ones() {
    let settings = Settings::default();
    insta::assert_debug_snapshot!((["main", "subagent", "cron"].map(|lane| settings.lane_cap(lane)), &settings));
}

#[test]
fn a_message_keeps_all_its_parts_through_serde() {
    let own = Overrides::NONE.with_debounce(Duration::from_secs(2)).with_cap(3).with_drop(DropPolicy::Old);
    let route = Route::new("Slack").with_chat("c").with_thread("t");
    let message =
        Message::new("s", "text").with_payload(7).with_id("i").with_route(route).with_owner("o").with_sender("n");
    let message = message.with_attachment("a", 5).with_overrides(own).with_mode(Mode::Collect).with_group("g");
    let json = serde_json::to_string(&message.with_expiry(Duration::from_secs(1)).from_admin().literal()).unwrap();
    insta::assert_snapshot!(json);
    let read: Message<u8> = serde_json::from_str(&json).unwrap();
    assert_eq!(serde_json::to_string(&read).unwrap(), json);
    assert_eq!((read.route().channel(), read.route().chat(), read.route().thread()), ("slack", Some("c"), Some("t")));
    assert_eq!(
        (read.group(), read.expiry(), read.requester().owner_name()),
        (Some("g"), Some(Duration::from_secs(1)), Some("o"))
    );
}

#[test]
fn every_name_and_an_attachments_size_count_toward_the_limits() {
    let (long, plain) = ("x".repeat(1025), || Message::new("s", ""));
    let too_long = [
        Message::new(&long, ""),
        plain().with_id(&long),
        plain().with_sender(&long),
        plain().with_group(&long),
        plain().with_attachment(&long, 0),
        plain().with_route(Route::new(&long)),
        plain().with_route(Route::new("").with_thread(&long)),
    ];
    let mut machine = Machine::new(Settings::default());
    for message in too_long {
        assert_eq!(
            refusal(&send(&mut machine, message)),
            Some(DropReason::Limit { limit: Limit::NameBytes, max: 1024 })
        );
    }
    let huge = send(&mut machine, plain().with_attachment("video", u64::MAX));
    assert_eq!(refusal(&huge), Some(DropReason::Limit { limit: Limit::WaitingBytes, max: 1 << 30 }));
    assert!(matches!(command(&mut machine, Requester::owner(&long), Command::Hold), ReplyKind::Invalid(_)));
    assert!(machine.is_idle());
}

#[test]
fn an_edit_keeps_a_payload_that_cannot_be_cloned_and_obeys_the_limits() {
    struct Unique(u8);
    let mut settings = Settings::default().with_lane("main", 0);
    (settings.limits.text_bytes, settings.limits.waiting_bytes) = (10, 14);
    let mut machine = Machine::new(settings);
    drop(send(&mut machine, Message::new("s", "old").with_id("i").with_payload(Unique(7))));
    let mut edit = |pick, text: &str| {
        command(&mut machine, Requester::ANONYMOUS, Command::Change(pick, Change::Edit(text.into())))
    };
    assert!(matches!(edit(Pick::Item(ItemId::new(1)), "first"), ReplyKind::Changed(..)));
    assert!(matches!(edit(Pick::Id("i".into()), "123456789"), ReplyKind::Changed(..)));
    let refused = |limit, max| ReplyKind::Invalid(vec![Fault::Refused(DropReason::Limit { limit, max })]);
    assert_eq!(edit(Pick::Position(1), "1234567890"), refused(Limit::WaitingBytes, 14));
    assert_eq!(edit(Pick::Position(1), "12345678901"), refused(Limit::TextBytes, 10));
    let target = Target::Message { session: "s".into(), item: ItemId::new(1) };
    let Action::End { work: Work::Message(message), .. } =
        handle(&mut machine, 0, Event::Cancel { target, by: Requester::ADMIN }).remove(0)
    else {
        panic!()
    };
    assert_eq!((message.text(), message.payload().0), ("123456789", 7));
    assert_eq!(Arc::into_inner(message).and_then(Message::into_payload).map(|payload| payload.0), Some(7));
}

#[test]
fn only_an_admin_resets_a_session() {
    let mut machine: Machine = Machine::new(Settings::default());
    assert_eq!(
        command(&mut machine, Requester::owner("ann"), Command::ResetSession),
        ReplyKind::Invalid(vec![Fault::AdminsOnly])
    );
}

#[test]
fn a_host_that_settles_holds_the_session_through_an_abandon_and_a_reset() {
    let mut machine = Machine::new(Settings::default()).with_settling();
    send(&mut machine, Message::new("s", "old"));
    command(&mut machine, Requester::ADMIN, Command::ResetSession);
    send(&mut machine, Message::new("s", "new"));
    handle(&mut machine, 15_000, Event::Tick);
    let settled = handle(&mut machine, 15_000, Event::Settle { run: RunId::new(1) });
    assert!(matches!(settled[..], [Action::Forget { .. }]));
    assert_eq!(machine.session("s").unwrap().waiting[0].reason, Wait::Reset);
    assert!(matches!(handle(&mut machine, 15_000, Event::Forgotten("s".into()))[0], Action::StartTurn { .. }));
}

#[test]
fn updates_follow_a_message_from_its_admission_to_its_end() {
    let mut machine = Machine::new(Settings::default().with_cap(1));
    let mut actions: Vec<_> =
        ["a", "b", "c"].into_iter().flat_map(|text| send(&mut machine, Message::new("s", text))).collect();
    let run = RunId::new(1);
    actions.extend(handle(&mut machine, 0, Event::Seam { run, last: false }));
    actions.extend(send(&mut machine, Message::new("s", "d")));
    actions.extend(handle(&mut machine, 0, Event::Finish { run, ending: Ending::Completed, lingering: false }));
    actions.extend(handle(
        &mut machine,
        500,
        Event::Finish { run: RunId::new(2), ending: Ending::NotStarted, lingering: false },
    ));
    let update = |action: &Action| {
        if let Action::Update { item, update, .. } = *action { Some((item.get(), update)) } else { None }
    };
    let expected = [
        (2, Update::Summarized),
        (2, Update::SteeredIn(run)),
        (3, Update::SteeredIn(run)),
        (4, Update::FellBack),
        (4, Update::Retrying),
    ];
    assert_eq!(Vec::from_iter(actions.iter().filter_map(update)), expected);
}

#[test]
fn queries_describe_runs_tasks_and_pages_of_sessions() {
    let mut machine = Machine::new(Settings::default());
    for session in ["a", "b", "c"] {
        send(&mut machine, Message::new(session, ""));
    }
    let run = RunId::new(1);
    handle(
        &mut machine,
        0,
        Event::Task { task: Box::new(Task::from("nested").with_id("inner")), parent: Some(run), tag: () },
    );
    task(&mut machine, Task::heartbeat("a").with_owner("ann"));
    assert_eq!([run, RunId::new(2), RunId::new(9)].map(|run| machine.awaits_children(run)), [true, false, false]);
    let tasks = Vec::from_iter(machine.tasks().iter().map(ToString::to_string));
    assert_eq!(
        tasks,
        ["task inner in nested, a child of run 1, is run 4, working", "task #5 in main waits for run 1 to end"]
    );
    let (first, cursor) = machine.sessions(0).next().unwrap();
    let rest = Vec::from_iter(machine.sessions(cursor).map(|(session, _)| session.session));
    assert_eq!((first.session.as_str(), rest), ("a", vec!["b".into(), "c".into()]));
    assert!(!machine.status().is_closing);
    handle(&mut machine, 0, Event::Drain);
    assert!(machine.status().is_closing);
}

#[test]
fn a_readout_names_eight_messages_of_a_batch() {
    let started = |count| {
        let mut machine = Machine::new(Settings::default().with_mode(Mode::Collect));
        (0..count).for_each(|_| drop(send(&mut machine, Message::new("s", ""))));
        handle(&mut machine, 500, Event::Tick)[0].notice().unwrap().to_string()
    };
    assert_eq!(started(8), "run 1 in main with #1 #2 #3 #4 #5 #6 #7 #8");
    assert_eq!(started(11), "run 1 in main with #1 #2 #3 #4 #5 #6 #7 #8 and 3 more");
}

#[test]
fn stable_words_stay_stable() {
    let (run, waits) = (RunId::new(1), [Wait::LaneFull, Wait::Held, Wait::QuietWindow(Time::ZERO)]);
    assert_eq!(waits.map(Wait::name), ["lane_full", "held", "quiet_window"]);
    let duplicate = DropReason::Duplicate { original: ItemId::new(1) };
    let admissions = [
        Admission::Started(run),
        Admission::Command,
        Admission::Refused(duplicate),
        Admission::Refused(DropReason::Full),
    ];
    assert_eq!(admissions.map(Admission::name), ["started", "command", "duplicate", "refused"]);
    assert_eq!(
        [Outcome::Deferred, Outcome::Dropped(duplicate)].map(|outcome| outcome.name()),
        ["deferred", "duplicate"]
    );
}

#[test]
fn a_batch_knows_its_session_and_owner_and_an_admin_keeps_theirs() {
    let message = Message::new("chat", "text").with_owner("ann").with_requester(Requester::ADMIN);
    let actions = send(&mut Machine::new(Settings::default()), message);
    let Some(Action::StartTurn { batch, .. }) = actions.last() else { panic!("it starts at once") };
    assert_eq!((batch.session(), batch.owner(), batch.all()[0].requester().is_admin()), ("chat", Some("ann"), true));
}

#[test]
fn a_typed_command_has_the_bounds_of_one_from_chat() {
    let is_ok = |chosen| {
        let (session, channel, command) = ("s".into(), "".into(), Box::new(Command::Set(chosen)));
        let event = Event::Command { session, channel, by: Requester::ADMIN, command };
        let actions = handle(&mut Machine::<()>::new(Settings::default()), 0, event);
        matches!(&actions[..], [Action::Command { reply, .. }] if reply.is_ok())
    };
    let most = Overrides::NONE.with_cap(1000).with_debounce(Overrides::MAX_DEBOUNCE);
    let too_long = most.with_debounce(Overrides::MAX_DEBOUNCE + std::time::Duration::from_millis(1));
    assert_eq!([most, most.with_cap(1001), too_long].map(is_ok), [true, false, false]);
    let chosen = Settings::default().with_cap(5).with_defaults(Overrides::NONE.with_mode(Mode::Collect));
    assert_eq!(chosen, Settings::default().with_cap(5).with_mode(Mode::Collect));
}

#[test]
fn with_no_run_and_nothing_due_there_is_no_timer() {
    let (mut machine, run) = (Machine::new(Settings::default()), RunId::new(1));
    for text in ["a", "/queue hold", "b"] {
        send(&mut machine, Message::new("s", text));
    }
    handle(&mut machine, 0, Event::Finish { run, ending: Ending::Completed, lingering: false });
    assert_eq!((machine.is_idle(), machine.next_deadline()), (false, None));
    assert_eq!((RunId::new(7).get(), ItemId::new(7).get()), (7, 7));
}

#[test]
fn the_key_of_an_open_question_outlasts_any_number_of_calls() {
    let mut machine = Machine::new(Settings::default()).with_outlet(Outlet::Host);
    send(&mut machine, Message::new("s", "refund"));
    let run = RunId::new(1);
    handle(&mut machine, 0, Event::Ask { run, question: Box::new("Sure?".into()), key: Some("asked".into()) });
    for key in 0..200 {
        handle(
            &mut machine,
            0,
            Event::Say { run, text: "working".into(), data: None, key: Some(key.to_string().into()) },
        );
    }
    assert_eq!(["asked", "0", "199"].map(|key| machine.call(run, key).is_some()), [true, false, true]);
}

#[test]
fn a_run_that_waits_for_a_person_is_no_work_to_wait_for() {
    let (mut machine, run) = (Machine::new(Settings::default()), RunId::new(1));
    assert!(!machine.has_work_under_way());
    send(&mut machine, Message::new("s", "refund"));
    assert!(machine.has_work_under_way());
    handle(&mut machine, 0, Event::Progress { run, activity: Activity::Person });
    assert!(!machine.has_work_under_way());
}

#[test]
fn a_sender_sees_a_session_in_which_their_run_has_a_pushed_steer() {
    let (mut machine, run) = (Machine::new(Settings::default().with_debounce(Duration::ZERO)), RunId::new(1));
    send(&mut machine, Message::new("s", "a").with_owner("ann"));
    handle(&mut machine, 0, Event::Steering { run, steering: Steering::Push });
    send(&mut machine, Message::new("s", "b").with_owner("ann"));
    let status = machine.session_for(&Requester::owner("ann"), "s").unwrap();
    assert_eq!((status.runs[0].items.len(), status.runs[0].unconfirmed.len()), (1, 1));
    assert!(machine.session_for(&Requester::owner("bob"), "s").is_none());
}
