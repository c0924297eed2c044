//! The plainest store there can be.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use queue_tokio::store::{Commit, CommitError, Contents, Log, LogRow, Row, RowChange};
use queue_tokio::{Store, StoreError};

/// A store in memory. It is what the suite holds others to, and it lets a test restart a queue: clones share it.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Rows>>);

#[derive(Debug, Default)]
struct Rows {
    tables: [BTreeMap<u64, Row>; 3],
    facts: BTreeMap<String, String>,
    ids: BTreeMap<u64, LogRow>,
    answers: BTreeMap<u64, LogRow>,
}

impl Store for MemoryStore {
    fn load(&mut self, max_ids: u64) -> Result<Contents, StoreError> {
        let rows = self.0.lock();
        Ok(Contents {
            tables: rows.tables.each_ref().map(|table| table.values().cloned().collect()),
            facts: rows.facts.clone().into_iter().collect(),
            ids: rows.ids.values().rev().take(max_ids.try_into().unwrap_or(usize::MAX)).cloned().collect(),
        })
    }

    fn commit(&mut self, commit: &Commit) -> Result<(), CommitError> {
        let rows = &mut *self.0.lock();
        for (table, changes) in rows.tables.iter_mut().zip(&commit.tables) {
            for change in changes {
                match change {
                    RowChange::Put(row) => _ = table.insert(row.number, row.clone()),
                    RowChange::Update(number, state) => {
                        _ = table.entry(*number).and_modify(|row| row.state.clone_from(state))
                    }
                    RowChange::Delete(number) => _ = table.remove(number),
                }
            }
        }
        for (name, value) in &commit.facts {
            match value {
                Some(value) => rows.facts.insert(name.clone(), value.clone()),
                None => rows.facts.remove(name),
            };
        }
        rows.ids.extend(commit.ids.iter().map(|row| (row.number, row.clone())));
        rows.answers.extend(commit.answers.iter().map(|row| (row.number, row.clone())));
        for forget in &commit.forget {
            let log = if forget.log == Log::Ids { &mut rows.ids } else { &mut rows.answers };
            log.extract_if(..=forget.through, |_, row| forget.owner.is_none() || row.owner == forget.owner)
                .for_each(drop);
        }
        Ok(())
    }

    fn find_ids(&mut self, keys: &[i64], last_number: u64) -> Result<Vec<String>, StoreError> {
        let rows = self.0.lock();
        let found = rows.ids.range(..=last_number).filter(|(_, row)| keys.contains(&row.key));
        Ok(found.map(|(_, row)| row.body.clone()).collect())
    }

    fn find_answer(&mut self, number: u64) -> Result<Option<String>, StoreError> {
        Ok(self.0.lock().answers.get(&number).map(|row| row.body.clone()))
    }
}
