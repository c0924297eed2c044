//! Reads a URL, with `sslmode` and `sslrootcert` as libpq reads them.

use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use queue_tls::Check;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Error;

/// What services add to their URLs for other clients.
const FOR_OTHERS: [&str; 4] = ["pgbouncer", "supa", "gssencmode", "client_encoding"];

const MODES: &str = "disable, allow, prefer, require, verify-ca or verify-full";
const ENCODE: &str = "A password with @, ?, / or % in it must be percent-encoded";

pub(crate) struct Target {
    pub(crate) config: Config,
    pub(crate) tls: MakeRustlsConnect,
    pub(crate) check: Check,
}

impl Target {
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let url = url.trim_start_matches('\u{feff}').trim();
        let is_ours = |(scheme, _): &(&str, &str)| {
            ["postgres", "postgresql"].iter().any(|ours| scheme.eq_ignore_ascii_case(ours))
        };
        let (_, rest) =
            url.split_once("://").filter(is_ours).ok_or(Error::Url("must begin with postgres://".into()))?;
        let (login, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
        if rest.contains('@') {
            return Err(Error::Url(format!("has a second @. {ENCODE}")));
        }
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (mut mode, mut roots, mut others) = (None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').map(|(key, value)| (key, percent_decode_str(value).decode_utf8_lossy())) {
                Some(("sslmode", value)) => mode = Some(value.to_lowercase()),
                Some(("sslrootcert", value)) => roots = Some(value),
                Some((key, _)) if FOR_OTHERS.contains(&key) => {}
                _ => others.push(pair),
            }
        }
        let parsed = format!("postgres://{login}{place}?{}", others.join("&")).parse::<Config>();
        let mut config =
            parsed.map_err(|error| Error::Url(format!("is faulty: {}. {ENCODE}", crate::link::cause_of(&error))))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(Error::Url("names no host".into()));
        }
        let (ssl_mode, check) = strictness(mode.as_deref(), roots.as_deref())?;
        config.ssl_mode(ssl_mode).keepalives_idle(Duration::from_secs(30));
        if config.get_application_name().is_none() {
            config.application_name("queue");
        }
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        let trusted = match roots.as_deref() {
            _ if check == Check::Nothing => Vec::new(),
            None | Some("system") => queue_tls::system_certificates(),
            Some(file) => queue_tls::read_certificates(Path::new(file))
                .map_err(|error| Error::Url(format!("has an sslrootcert that cannot be read: {error}")))?,
        };
        Ok(Self { config, tls: MakeRustlsConnect::new(queue_tls::client(trusted, check)), check })
    }

    /// The first host and its port, unless it is a Unix socket.
    pub(crate) fn address(&self) -> Option<(&str, u16)> {
        let port = self.config.get_ports().first().copied().unwrap_or(5432);
        if let Host::Tcp(host) = self.config.get_hosts().first()? { Some((host, port)) } else { None }
    }
}

fn strictness(mode: Option<&str>, roots: Option<&str>) -> Result<(SslMode, Check), Error> {
    Ok(match (mode, roots) {
        (Some("disable"), _) => (SslMode::Disable, Check::Nothing),
        // Whoever names a certificate wants it checked.
        (Some("verify-full"), _) | (None, Some(_)) | (Some("require"), Some("system")) => {
            (SslMode::Require, Check::SignerAndName)
        }
        (Some("verify-ca"), None | Some("system")) => {
            return Err(Error::Url("has sslmode=verify-ca, which needs a file as sslrootcert".into()));
        }
        (Some("verify-ca"), _) | (Some("require" | "prefer" | "allow"), Some(_)) => (SslMode::Require, Check::Signer),
        (Some("require"), None) => (SslMode::Require, Check::Nothing),
        (None | Some("prefer" | "allow"), None) => (SslMode::Prefer, Check::Nothing),
        (Some(_), _) => return Err(Error::Url(format!("has an unknown sslmode: use {MODES}"))),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_taken_as_services_hand_them_out() {
        for (url, check) in [
            ("postgresql://u:p%40ss@db.example.com/app?sslmode=require&channel_binding=require", Check::Nothing),
            ("Postgres://u:p?s/s@db.example.com:6543/app?pgbouncer=true&sslmode=VERIFY-FULL\n", Check::SignerAndName),
            ("postgres://u@db.example.com?sslrootcert=system", Check::SignerAndName),
        ] {
            let target = Target::parse(url).unwrap();
            assert_eq!((target.address().unwrap().0, target.check), ("db.example.com", check));
        }
    }

    #[test]
    fn no_error_shows_a_password() {
        for url in [
            "mysql://u:hunter2@db/app",
            "postgres://u:a@hunter2@db/app",
            "postgres://u:hunter2@db:port/app",
            "postgres://u:hunter2/app",
            "postgres://u:hunter2@db/app?sslmode=sure",
            "postgres://u:hunter2@db/app?sslmode=verify-ca",
            "postgres://u:hunter2@db/app?sslrootcert=missing.pem",
            "postgres://db/app?password=hunter2&colour=red",
            "host=db password=hunter2",
        ] {
            let error = Target::parse(url).err().expect(url).to_string();
            assert!(error.starts_with("the database's URL") && !error.contains("hunter2"), "{error}");
        }
    }
}
