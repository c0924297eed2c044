//! The app-server's process, and the threads that are loaded in it.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::limits::Limits;
use super::wire::{AccountNotification, Capabilities, ClientInfo, Opened, Request};
use crate::kit::{Fault, Pooled, Rpc};
use crate::options::Options;

pub(super) struct Server {
    pub(super) rpc: Rpc,
    pub(super) limits: Arc<Mutex<Limits>>,
}

pub(super) struct Thread {
    pub(super) server: Arc<Server>,
    pub(super) id: String,
}

impl AsRef<Rpc> for Server {
    fn as_ref(&self) -> &Rpc {
        &self.rpc
    }
}

impl Server {
    pub(super) async fn start(options: &Options) -> Result<Self, Fault> {
        let limits = Arc::<Mutex<Limits>>::default();
        let heard_limits = limits.clone();
        let rpc = Rpc::start(&options.program, options.request_timeout, move |call| {
            let thread = call.params.get("threadId");
            if thread.is_none()
                && let Ok(AccountNotification::RateLimits { params }) = AccountNotification::deserialize(json!(call))
            {
                heard_limits.lock().merge(params.rate_limits);
            }
            thread?.as_str()
        })?;
        let client_info = ClientInfo { name: env!("CARGO_PKG_NAME"), version: env!("CARGO_PKG_VERSION") };
        // Killing a turn's commands is part of the experimental API.
        let capabilities = Capabilities { experimental_api: true };
        let IgnoredAny = rpc.request(&Request::Initialize { client_info, capabilities }).await?;
        rpc.notify(&json!({"method": "initialized"}));
        Ok(Self { rpc, limits })
    }

    pub(super) async fn start_thread(self: &Arc<Self>) -> Result<Thread, Fault> {
        self.open(&Request::StartThread {}).await
    }

    pub(super) async fn resume_thread(self: &Arc<Self>, thread_id: &str) -> Result<Thread, Fault> {
        self.open(&Request::ResumeThread { thread_id, exclude_turns: true }).await
    }

    async fn open(self: &Arc<Self>, request: &Request<'_>) -> Result<Thread, Fault> {
        let Opened { thread } = self.rpc.request(request).await?;
        Ok(Thread { server: self.clone(), id: thread.id })
    }
}

impl Pooled for Thread {
    fn is_alive(&self) -> bool {
        self.server.rpc.program().is_alive()
    }

    /// Lets Codex free the thread's memory. Its file stays.
    async fn release(self) {
        let _ = self.server.rpc.request::<IgnoredAny>(&Request::Unsubscribe { thread_id: &self.id }).await;
    }
}
