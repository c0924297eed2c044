//! What the admin has set through the API, on top of the configuration.
//!
//! The store keeps it, so that no restart or failover undoes a lane's pause. Each value is kept with the
//! configured one that it replaced, and a leader whose configuration has another passes it over, as a reload would.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use queue_tokio::{Name, Overrides, Queue, Settings};
use serde::{Deserialize, Serialize};

const KEPT_AS: &str = "adjustments";

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Adjusted<T> {
    configured: T,
    chosen: T,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    lanes: BTreeMap<Name, Adjusted<usize>>,
    defaults: Option<Adjusted<Overrides>>,
}

pub(crate) struct Adjustments {
    record: Mutex<Record>,
}

impl Adjustments {
    /// `kept` is what the store has of the gateway's.
    pub(crate) fn restore<'a>(mut kept: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let record = kept.find(|(name, _)| *name == KEPT_AS).and_then(|(_, text)| serde_json::from_str(text).ok());
        Self { record: Mutex::new(record.unwrap_or_default()) }
    }

    pub(crate) fn apply(&self, mut settings: Settings) -> Settings {
        let Record { lanes, defaults } = &mut *self.record.lock();
        lanes.retain(|lane, cap| cap.configured == settings.lane_cap(lane));
        defaults.take_if(|defaults| defaults.configured != settings.defaults());
        for (lane, cap) in lanes {
            settings = settings.with_lane(lane.clone(), cap.chosen);
        }
        settings.with_defaults(defaults.map_or(Overrides::NONE, |defaults| defaults.chosen))
    }

    pub(crate) fn set_lane(&self, queue: &Queue, lane: Name, cap: usize) {
        let mut record = self.record.lock();
        let configured = record.lanes.get(&lane).map_or_else(|| queue.settings().lane_cap(&lane), |cap| cap.configured);
        record.lanes.insert(lane.clone(), Adjusted { configured, chosen: cap });
        self.keep(queue, &record);
        queue.change_settings(|settings| settings.with_lane(lane.clone(), cap));
    }

    pub(crate) fn set_defaults(&self, queue: &Queue, chosen: Overrides) {
        let mut record = self.record.lock();
        let first = || Adjusted { configured: queue.settings().defaults(), chosen };
        let adjusted = record.defaults.get_or_insert_with(first);
        adjusted.chosen = chosen.over(adjusted.chosen);
        self.keep(queue, &record);
        queue.change_settings(|settings| settings.with_defaults(chosen));
    }

    pub(crate) fn reload(&self, queue: &Queue, settings: Settings) {
        let mut record = self.record.lock();
        *record = Record::default();
        self.keep(queue, &record);
        queue.reload(settings);
    }

    fn keep(&self, queue: &Queue, record: &Record) {
        queue.remote().keep(KEPT_AS, Some(&serde_json::to_string(record).expect("it is plain data")));
    }
}
