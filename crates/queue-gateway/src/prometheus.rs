//! The queue's metrics in Prometheus's format.

use std::fmt::Write;
use std::sync::LazyLock;
use std::time::Duration;

use metrics_exporter_prometheus::formatting::sanitize_label_value;
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use queue_tokio::{AgentStatus, LaneStatus, Status};

const SECONDS: [f64; 10] = [0.01, 0.1, 0.5, 1.0, 2.0, 5.0, 15.0, 60.0, 300.0, 1800.0];

static RECORDER: LazyLock<Option<PrometheusHandle>> =
    LazyLock::new(|| PrometheusBuilder::new().set_buckets(&SECONDS).ok()?.install_recorder().ok());

pub(crate) fn install() {
    LazyLock::force(&RECORDER);
}

/// The recorder keeps every sample until this, or a scrape, sorts it into its bucket.
pub(crate) async fn upkeep() {
    while let Some(recorder) = &*RECORDER {
        tokio::time::sleep(Duration::from_secs(5)).await;
        recorder.run_upkeep();
    }
}

/// The gauges are written from the status, so that a lane that is gone leaves no stale one.
pub(crate) fn render(status: &Status, leader: Option<&str>) -> String {
    let mut text = RECORDER.as_ref().map(PrometheusHandle::render).unwrap_or_default();
    let totals = [
        ("sessions", status.sessions as f64),
        ("active_runs", status.active as f64),
        ("waiting", status.waiting as f64),
        ("waiting_bytes", status.waiting_bytes as f64),
        ("interrupted", status.interrupted as f64),
        ("open_questions", status.questions as f64),
        ("replies_waiting", status.replies as f64),
        ("replies_undelivered", status.undelivered as f64),
        ("oldest_reply_age_seconds", status.oldest_reply.map_or(0.0, |made| (status.now - made).as_secs_f64())),
    ];
    for (name, value) in totals {
        let _ = writeln!(text, "# TYPE queue_{name} gauge\nqueue_{name} {value}");
    }
    let lanes = |value: fn(&LaneStatus) -> usize| status.lanes.iter().map(move |lane| (&*lane.name, value(lane)));
    let agents = |value: fn(&AgentStatus) -> usize| status.agents.iter().map(move |agent| (&*agent.name, value(agent)));
    write_gauge(&mut text, "lane_cap", "lane", lanes(|lane| lane.cap));
    write_gauge(&mut text, "lane_slots_in_use", "lane", lanes(|lane| lane.working + lane.lent));
    write_gauge(&mut text, "lane_ready", "lane", lanes(|lane| lane.ready));
    write_gauge(&mut text, "workers_idle", "agent", agents(|agent| agent.idle));
    write_gauge(&mut text, "workers_busy", "agent", agents(|agent| agent.busy));
    write_gauge(&mut text, "agent_ready", "agent", agents(|agent| agent.ready));
    write_gauge(&mut text, "leader", "address", leader.into_iter().map(|address| (address, 1)));
    text
}

fn write_gauge<'a>(text: &mut String, name: &str, label: &str, values: impl Iterator<Item = (&'a str, usize)>) {
    let _ = writeln!(text, "# TYPE queue_{name} gauge");
    for (labelled, value) in values {
        let _ = writeln!(text, "queue_{name}{{{label}=\"{}\"}} {value}", sanitize_label_value(labelled));
    }
}
