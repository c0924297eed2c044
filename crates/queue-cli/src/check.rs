//! `queue-cli check`: validates a file, and shows each setting in force and its source.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;

use queue_config::Config;
use queue_core::text::one_line;
use queue_core::{Limit, Machine, Requester, Route, Source, duration, lane};
use serde_json::{Map, Value, json};

/// Loads a file and shows its warnings.
pub(crate) fn load(path: &Path) -> Result<Config, queue_config::Error> {
    let config = queue_config::load(path)?;
    config.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(config)
}

pub(crate) fn run(path: &Path, channel: Option<&str>, as_json: bool) -> anyhow::Result<()> {
    let config = load(path)?;
    let rows = rows(&config, &Route::new(channel.unwrap_or_default()));
    let source = |keys: &[String]| {
        let set = keys.iter().find_map(|key| Some((key, config.origins.get(key)?)));
        set.map_or("default".to_owned(), |(key, location)| format!("{} at {location}", one_line(key, 200)))
    };
    let mut out = io::BufWriter::new(io::stdout().lock());
    if as_json {
        let mut object = json!({"warnings": Vec::from_iter(config.warnings.iter().map(ToString::to_string))});
        let mut sources = Map::new();
        for (name, value, keys) in rows {
            sources.insert(name.clone(), source(&keys).into());
            match name.split_once('.') {
                Some((section, name)) => object[section][name] = value,
                None => object[name] = value,
            }
        }
        object["sources"] = sources.into();
        object.sort_all_objects();
        writeln!(out, "{object:#}")?;
    } else {
        writeln!(out, "{} is valid.", path.display())?;
        for (name, value, keys) in rows {
            let value =
                value.as_str().map_or(if value.is_null() { "none".into() } else { value.to_string() }, str::to_owned);
            writeln!(out, "{:<24} {:<12} {}", one_line(&name, 200), one_line(&value, 200), source(&keys))?;
        }
        if channel.is_none()
            && config.origins.keys().any(|key| key.contains("Channel.") || key.starts_with("channels."))
        {
            writeln!(out, "Some channels have settings of their own: see them with --channel NAME.")?;
        }
    }
    Ok(out.flush()?)
}

/// Each setting's name and value, and the keys that can set it, the strongest first.
fn rows(config: &Config, route: &Route) -> Vec<(String, Value, Vec<String>)> {
    let (settings, channel) = (&config.settings, route.channel());
    let in_force = Machine::<()>::new(settings.clone()).settings_in_force("", channel, &Requester::ANONYMOUS);
    let chosen = |source: Source, by_channel: &str, general: &str| match source {
        Source::Channel => vec![format!("messages.queue.{by_channel}.{channel}")],
        _ => vec![format!("messages.queue.{general}")],
    };
    let inbound_keys = vec![
        format!("messages.inbound.byChannel.{channel}"),
        format!("channels.{channel}.debounceMs"),
        "messages.inbound.debounceMs".into(),
    ];
    let ms = |time| json!(duration::millis(time));
    let mut rows = vec![
        ("mode".to_owned(), json!(in_force.mode.value), chosen(in_force.mode.source, "byChannel", "mode")),
        (
            "debounceMs".into(),
            ms(in_force.debounce.value),
            chosen(in_force.debounce.source, "debounceMsByChannel", "debounceMs"),
        ),
        ("cap".into(), json!(in_force.cap.value), chosen(in_force.cap.source, "", "cap")),
        ("drop".into(), json!(in_force.drop.value), chosen(in_force.drop.source, "", "drop")),
        ("inboundDebounceMs".into(), ms(settings.inbound_debounce_on(route)), inbound_keys),
    ];
    let own_lanes: BTreeSet<_> =
        settings.lanes().map(|name| name.as_str()).filter(|name| !lane::BUILT_IN.contains(name)).collect();
    for name in lane::BUILT_IN.into_iter().chain(own_lanes) {
        let older_key = match name {
            lane::MAIN => "agents.defaults.maxConcurrent",
            lane::SUBAGENT => "agents.defaults.subagents.maxConcurrent",
            lane::CRON | lane::CRON_NESTED => "cron.maxConcurrentRuns",
            _ => "",
        };
        rows.push((
            format!("lanes.{name}"),
            json!(settings.lane_cap(name)),
            vec![format!("queue.lanes.{name}"), older_key.into()],
        ));
    }
    for (key, group) in config.origins.keys().filter_map(|key| Some((key, key.strip_prefix("queue.groups.")?))) {
        rows.push((format!("groups.{group}"), json!(settings.group_cap(group)), vec![key.clone()]));
    }
    let (watchdog, limits) = (&settings.watchdog, &settings.limits);
    let plain = [
        ("agents.defaults.timeoutSeconds", json!(settings.run_timeout.unwrap_or_default().as_secs())),
        ("diagnostics.stuckSessionWarnMs", ms(watchdog.warn_after)),
        ("diagnostics.stuckSessionAbortMs", ms(watchdog.abort_after)),
        ("queue.toolAbortMs", ms(watchdog.tool_abort_after)),
        ("queue.abortGraceMs", ms(settings.abort_grace)),
        ("queue.leaseMs", ms(settings.lease)),
        ("queue.replyTtlMs", ms(settings.reply_ttl)),
        ("agents.defaults.subagents.runTimeoutSeconds", json!(settings.subagent_timeout.unwrap_or_default().as_secs())),
        (Limit::SpawnDepth.key(), json!(limits.spawn_depth)),
        (Limit::Children.key(), json!(Some(limits.children).filter(|&max| max != u64::MAX))),
        (Limit::Descendants.key(), json!(limits.descendants)),
        ("queue.maxTotal", json!(settings.max_total)),
        ("queue.maxPerGroup", json!(settings.max_per_group)),
        ("queue.expireAfterMs", ms(settings.expire_after.unwrap_or_default())),
        ("queue.duplicateWindowMs", ms(settings.duplicate_window)),
        ("queue.previewIntervalMs", ms(settings.preview_interval)),
        ("queue.retryInterrupted", json!(settings.retry_interrupted)),
        ("queue.botNames", json!(settings.bot_names)),
        ("queue.stopPhrases", json!(settings.stop_phrases)),
        ("queue.maxTextBytes", json!(limits.text_bytes)),
        ("queue.maxNameBytes", json!(limits.name_bytes)),
        ("queue.maxWaiting", json!(limits.waiting)),
        ("queue.maxWaitingBytes", json!(limits.waiting_bytes)),
        ("queue.maxHistoryBytes", json!(limits.max(Limit::HistoryBytes))),
        ("queue.maxOwnerPercent", json!(limits.owner_percent)),
        ("queue.maxOverrides", json!(limits.overrides)),
        ("queue.maxRememberedIds", json!(limits.remembered_ids)),
    ];
    rows.push(("watchdog".into(), json!(watchdog.enabled), vec!["diagnostics.enabled".into()]));
    rows.extend(
        plain.map(|(key, value)| (key.rsplit('.').next().unwrap_or(key).to_owned(), value, vec![key.to_owned()])),
    );
    rows
}
