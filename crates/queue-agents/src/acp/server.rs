//! The agent's process, and the conversations that are loaded in it.

use std::collections::HashSet;
use std::path::Path;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as METHODS, AgentCapabilities, CloseSessionRequest, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, NewSessionRequest, NewSessionResponse, ResumeSessionRequest, SessionId,
};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::kit::{Fault, Rpc};
use crate::options::Options;

#[derive(Serialize)]
pub(super) struct Request<T> {
    pub(super) method: &'static str,
    pub(super) params: T,
}

#[derive(Debug)]
pub(super) struct Server {
    pub(super) rpc: Rpc,
    can: AgentCapabilities,
    loaded: Mutex<HashSet<SessionId>>,
}

impl AsRef<Rpc> for Server {
    fn as_ref(&self) -> &Rpc {
        &self.rpc
    }
}

impl Server {
    pub(super) async fn start(options: &Options) -> Result<Self, Fault> {
        let rpc = Rpc::start(&options.program, options.request_timeout, |call| call.params.get("sessionId")?.as_str())?;
        let client = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let params = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        let agent: InitializeResponse = rpc.request(&Request { method: METHODS.initialize, params }).await?;
        if agent.protocol_version != ProtocolVersion::V1 {
            let cause = format!("it speaks version {} of the Agent Client Protocol, not 1", agent.protocol_version);
            return Err(rpc.program().close(&cause).await);
        }
        Ok(Self { rpc, can: agent.agent_capabilities, loaded: Mutex::default() })
    }

    pub(super) async fn begin(&self, folder: &Path) -> Result<SessionId, Fault> {
        let request = Request { method: METHODS.session_new, params: NewSessionRequest::new(folder) };
        let NewSessionResponse { session_id, .. } = self.rpc.request(&request).await?;
        self.loaded.lock().insert(session_id.clone());
        Ok(session_id)
    }

    /// A load replays the conversation as updates, which nobody listens for yet.
    pub(super) async fn restore(&self, id: &SessionId, folder: &Path) -> Result<(), Fault> {
        if self.loaded.lock().contains(id) {
            return Ok(());
        }
        let IgnoredAny = if self.can.session_capabilities.resume.is_some() {
            let params = ResumeSessionRequest::new(id.clone(), folder);
            self.rpc.request(&Request { method: METHODS.session_resume, params }).await?
        } else if self.can.load_session {
            let params = LoadSessionRequest::new(id.clone(), folder);
            self.rpc.request(&Request { method: METHODS.session_load, params }).await?
        } else {
            return Err(Fault::Refused {
                program: self.rpc.program().name().clone(),
                request: METHODS.session_load.into(),
                cause: "it keeps no conversation through a restart".to_owned(),
            });
        };
        self.loaded.lock().insert(id.clone());
        Ok(())
    }

    /// A conversation that could not be restored stays loaded, since it would be lost.
    pub(super) async fn unload(&self, id: SessionId) {
        let can_restore = self.can.load_session || self.can.session_capabilities.resume.is_some();
        if can_restore && self.can.session_capabilities.close.is_some() {
            self.loaded.lock().remove(&id);
            let request = Request { method: METHODS.session_close, params: CloseSessionRequest::new(id) };
            let _ = self.rpc.request::<IgnoredAny>(&request).await;
        }
    }
}
