//! Checks of rows, with no queue.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use queue_tokio::Store;
use queue_tokio::store::{Commit, Contents, Forget, Log, LogRow, Row, RowChange};

use crate::MemoryStore;

const OWNERS: [Option<&str>; 3] = [None, Some("\"ann\""), Some("\"bob\"")];

fn sorted(mut contents: Contents) -> Contents {
    contents.tables.iter_mut().for_each(|table| table.sort());
    contents.facts.sort();
    contents.ids.sort();
    contents
}

/// `last_id` is the highest number in the log of ids so far.
fn random_commit(rng: &mut Rng, last_id: &mut u64) -> Commit {
    let mut commit = Commit::default();
    for table in &mut commit.tables {
        let numbers: BTreeSet<_> = (0..rng.usize(..6)).map(|_| rng.u64(1..30)).collect();
        table.extend(numbers.into_iter().map(|number| match (rng.u8(..4), rng.u32(..).to_string()) {
            (0, _) => RowChange::Delete(number),
            (1, state) => RowChange::Update(number, state),
            (_, state) => RowChange::Put(Row { number, state, body: rng.u32(..).to_string() }),
        }));
    }
    let facts =
        (0..rng.usize(..4)).map(|_| (format!("\"{}\"", rng.u8(..12)), rng.bool().then(|| rng.u32(..).to_string())));
    commit.facts = facts.collect::<BTreeMap<_, _>>().into_iter().collect();
    let row = |number: u64, key| LogRow {
        number,
        owner: OWNERS[number as usize % 3].map(Into::into),
        key,
        body: number.to_string(),
    };
    for _ in 0..rng.usize(..5) {
        *last_id += 1;
        commit.ids.push(row(*last_id, rng.i64(-10..10)));
    }
    let answered: BTreeSet<_> = (0..rng.usize(..3)).map(|_| *last_id + rng.u64(1..9)).collect();
    commit.answers.extend(answered.into_iter().map(|number| row(number, 0)));
    if rng.u8(..8) == 0 {
        let log = if rng.bool() { Log::Ids } else { Log::Answers };
        let owner = OWNERS[rng.usize(..3)].map(Into::into);
        commit.forget.push(Forget { log, through: last_id.saturating_sub(rng.u64(..40)), owner });
    }
    commit
}

/// Random commits, some of them repeated, leave it as they leave the plainest store, through restarts.
pub(crate) fn follows_the_model<S: Store>(open: &mut dyn FnMut() -> S) {
    let mut rng = Rng::with_seed(1);
    let mut model = MemoryStore::default();
    let mut last_id = 0;
    for _ in 0..6 {
        let mut store = open();
        let max_ids = [3, u64::MAX][rng.usize(..2)];
        assert_eq!(
            sorted(store.load(max_ids).unwrap()),
            sorted(model.load(max_ids).unwrap()),
            "it loads something else"
        );
        for _ in 0..50 {
            let commit = random_commit(&mut rng, &mut last_id);
            for _ in 0..rng.usize(1..=2) {
                store.commit(&commit).unwrap();
                model.commit(&commit).unwrap();
            }
            let keys = [rng.i64(-10..0), rng.i64(0..10)];
            let last_number = rng.u64(..=last_id);
            // Later ones may be left out, and need not be.
            let is_wanted = |body: &String| body.parse::<u64>().unwrap() <= last_number;
            let found: BTreeSet<_> =
                store.find_ids(&keys, last_number).unwrap().into_iter().filter(is_wanted).collect();
            assert_eq!(found, model.find_ids(&keys, last_number).unwrap().into_iter().collect(), "it finds other ids");
            let answer = last_id.saturating_sub(rng.u64(..50));
            assert_eq!(
                store.find_answer(answer).unwrap(),
                model.find_answer(answer).unwrap(),
                "it finds another answer"
            );
        }
    }
}

/// The longest names, the highest numbers, odd text and a large commit.
pub(crate) fn keeps_hard_rows<S: Store>(open: &mut dyn FnMut() -> S) {
    let mut rng = Rng::with_seed(2);
    let mut noise =
        |length| format!("\"{}\"", std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect::<String>());
    let odd = r#""'; \\ \u0000 \" {a,b} NULL € 😀""#;
    let number = i64::MAX as u64;
    let mut commit = Commit::default();
    let small = (1..=20_000).map(|number| Row { number, state: "{}".into(), body: odd.into() });
    commit.tables[0].extend(small.chain([Row { number, state: odd.into(), body: noise(8 << 20) }]).map(RowChange::Put));
    commit.facts = vec![(noise(20_000), Some(noise(20_000))), (odd.into(), Some(odd.into()))];
    commit.ids = vec![LogRow { number: 1, owner: Some(noise(7000)), key: i64::MIN, body: odd.into() }];
    commit.answers = vec![LogRow { number, owner: Some(odd.into()), key: 0, body: odd.into() }];
    let mut model = MemoryStore::default();
    model.commit(&commit).unwrap();
    let mut first = open();
    first.load(0).unwrap();
    first.commit(&commit).unwrap();
    drop(first);

    let mut store = open();
    // Not `assert_eq`, which would print megabytes.
    assert!(sorted(store.load(9).unwrap()) == sorted(model.load(9).unwrap()), "a hard row has changed");
    assert_eq!(store.find_ids(&[i64::MIN], 1).unwrap(), [odd]);
    assert_eq!(store.find_answer(number).unwrap().as_deref(), Some(odd));
}
