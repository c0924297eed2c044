//! Notices changes of the configuration file.

use std::path::PathBuf;
use std::time::Duration;

use queue_tokio::Settings;
use tokio::sync::watch;

use super::output::Output;

const PERIOD: Duration = Duration::from_millis(500);

/// Reads the file anew each time, which also notices included files and links that are swapped.
pub(super) fn watch(path: Option<PathBuf>, first: Settings, output: Output) -> watch::Receiver<Settings> {
    let (sender, settings) = watch::channel(first.clone());
    let Some(path) = path else { return settings };
    std::thread::spawn(move || {
        let mut last = Ok(first);
        while !sender.is_closed() {
            std::thread::sleep(PERIOD);
            let loaded = queue_config::load(&path);
            let now = loaded.clone().map(|config| config.settings);
            if std::mem::replace(&mut last, now) == last {
                continue;
            }
            match loaded {
                Ok(config) => {
                    config.warnings.iter().for_each(|warning| output.log(format_args!("warning: {warning}")));
                    sender.send_replace(config.settings);
                    output.log(format_args!("Reloaded {}", path.display()));
                }
                Err(error) => output.log(format_args!("error: the settings stay as they are, because of:\n{error}")),
            }
        }
    });
    settings
}
