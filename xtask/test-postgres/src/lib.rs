//! Starts a real PostgreSQL for a test, from Debian's packages, and a [`Proxy`] that can break the way to it.
#![cfg(unix)]

mod proxy;

use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub use proxy::{Fault, Proxy};
use tempfile::TempDir;

/// The password of the user `postgres`.
pub const PASSWORD: &str = "hunter2";

/// A port on the loopback address that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The URL of a server, or of a proxy for one.
pub fn url_at(port: u16) -> String {
    format!("postgres://postgres:{PASSWORD}@127.0.0.1:{port}/postgres")
}

/// A server in a scratch folder. Dropping it stops it.
pub struct Postgres {
    folder: TempDir,
    /// Where it listens.
    pub port: u16,
}

/// Neither server runs as root.
fn as_its_user(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    if rustix::process::geteuid().is_root() {
        std::os::unix::process::CommandExt::uid(&mut command, 65534);
    }
    command.current_dir("/").stdout(Stdio::null());
    command
}

fn program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").expect("Debian's postgresql is installed");
    let newest = versions.flatten().max_by_key(|entry| entry.file_name().to_string_lossy().parse::<u32>().ok());
    newest.expect("it has a version").path().join("bin").join(name)
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

impl Postgres {
    /// Makes a new cluster, and starts it.
    pub fn start() -> Self {
        let server = Self { folder: tempfile::tempdir().unwrap(), port: free_port() };
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(server.folder.path(), Some(65534), None).unwrap();
        }
        let password = server.write("password", PASSWORD);
        let options = ["-U", "postgres", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "--no-sync", "--pwfile"];
        succeed(as_its_user(program("initdb")).arg("-D").arg(server.data()).args(options).arg(password));
        server.resume("");
        server
    }

    /// Its URL.
    pub fn url(&self) -> String {
        url_at(self.port)
    }

    /// Its data folder.
    pub fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Writes a file that only its user can read.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        let owner = std::os::unix::fs::MetadataExt::uid(&self.folder.path().metadata().unwrap());
        std::os::unix::fs::chown(&path, Some(owner), None).unwrap();
        path
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        let _ = as_its_user(program("pg_ctl")).arg("-D").arg(self.data()).args(["stop", "-m", "immediate"]).status();
    }

    /// Starts it again, with more options such as `-c ssl=on`.
    pub fn resume(&self, options: &str) {
        let options = format!("-h 127.0.0.1 -p {} -k '' {options}", self.port);
        let log = self.folder.path().join("log");
        succeed(
            as_its_user(program("pg_ctl"))
                .arg("-D")
                .arg(self.data())
                .args(["start", "-w", "-o", &options, "-l"])
                .arg(log),
        );
    }

    /// A `psql` that is connected to it.
    pub fn psql(&self) -> Command {
        let mut command = Command::new(program("psql"));
        command.args([&self.url(), "-qAtX", "-v", "ON_ERROR_STOP=1"]);
        command
    }

    /// What a statement gives, as text.
    pub fn query(&self, sql: &str) -> String {
        let output = self.psql().args(["-c", sql]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// A PgBouncer before it, in transaction mode and with few connections.
    pub fn pooler(&self) -> Pooler {
        let port = free_port();
        let users = self.write("users", &format!("\"postgres\" \"{PASSWORD}\"\n"));
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n\
             auth_type = scram-sha-256\nauth_file = {}\n",
            self.port,
            users.display()
        );
        let child =
            as_its_user("/usr/sbin/pgbouncer").arg("-q").arg(self.write("pooler.ini", &settings)).spawn().unwrap();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            std::thread::sleep(Duration::from_millis(20));
        }
        Pooler { child, port }
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// Dropping it stops it.
pub struct Pooler {
    child: Child,
    /// Where it listens.
    pub port: u16,
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
