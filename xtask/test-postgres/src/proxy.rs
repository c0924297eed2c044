//! A TCP proxy that can be told to misbehave.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// What a [`Proxy`] does wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fault {
    /// Nothing.
    #[default]
    None,
    /// Everything is held up, and goes on when the fault ends.
    Silence,
    /// Once: the next commit is passed on, and its connection is cut before the answer.
    LoseAnswer,
    /// Once: the next commit's connection is cut, and the commit is passed on after this long.
    DelayCommit(Duration),
    /// Once: half of the next commit is passed on, and nothing after it.
    HalfCommit,
}

/// It lasts as long as the process.
#[derive(Clone)]
pub struct Proxy {
    /// Where it listens.
    pub port: u16,
    fault: Arc<Mutex<Fault>>,
}

impl Proxy {
    /// One for the server at that port.
    pub fn start(server: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), fault: Arc::default() };
        let own = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", server)) else { continue };
                let is_cut = Arc::<AtomicBool>::default();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (own, is_cut, from, to) =
                        (own.clone(), is_cut.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    to.set_nodelay(true).unwrap();
                    thread::spawn(move || own.pass_on(from, to, &is_cut));
                }
            }
        });
        proxy
    }

    /// From now on.
    pub fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    /// What it has yet to do.
    pub fn fault(&self) -> Fault {
        *self.fault.lock().unwrap()
    }

    fn pass_on(&self, mut from: TcpStream, mut to: TcpStream, is_cut: &AtomicBool) {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            while self.fault() == Fault::Silence {
                thread::sleep(Duration::from_millis(5));
            }
            let bytes = &buffer[..length];
            let is_commit = bytes[..length.min(100)].windows(18).any(|name| name == b"agent_queue.commit");
            let fault = if is_commit { self.take_one_off() } else { Fault::None };
            match fault {
                Fault::HalfCommit => return drop(to.write_all(&bytes[..length / 2])),
                Fault::LoseAnswer | Fault::DelayCommit(_) => {
                    is_cut.store(true, Ordering::SeqCst);
                    let _ = from.shutdown(Shutdown::Both);
                    thread::sleep(if let Fault::DelayCommit(delay) = fault { delay } else { Duration::ZERO });
                }
                Fault::None | Fault::Silence => {}
            }
            if to.write_all(bytes).is_err() && !is_cut.load(Ordering::SeqCst) {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    }

    fn take_one_off(&self) -> Fault {
        let mut fault = self.fault.lock().unwrap();
        if *fault == Fault::Silence { Fault::None } else { std::mem::take(&mut *fault) }
    }
}
