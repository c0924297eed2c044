//! One gateway, on a state folder.

use std::path::Path;
use std::time::Duration;

use futures_util::FutureExt;
use queue_gateway::{Agents, Gateway, Server, Tokens};
use queue_tokio::Queue;

use super::Parts;
use crate::setup;

/// Workers' turns go on after the restart, and meanwhile sends are refused. So only those about to end are awaited.
const WORKERS_DRAIN: Duration = Duration::from_secs(3);

pub(super) async fn serve(mut parts: Parts, folder: &Path) -> anyhow::Result<()> {
    let settings = parts.settings.borrow_and_update().clone();
    let builder = Queue::builder(settings).store(setup::open_store(folder)?)?;
    let tokens = Tokens::open(folder, setup::token_from_env())?;
    let listener = parts.bind().await?;
    std::fs::write(folder.join(setup::ADDRESS_FILE), listener.local_addr()?.to_string())?;
    let address = format!("{}://{}", parts.scheme(), listener.local_addr()?);
    parts.output.announce(&address, &folder.display(), tokens.admin(), folder);

    let agents = parts.choose_agents(&builder);
    let gateway = Gateway::new(builder, agents, tokens).with_origins(parts.origins.clone());
    let queue = gateway.queue();
    parts.record_agent(queue);
    parts.keep_configured(&gateway);
    let server =
        tokio::spawn(Server::new(gateway.router(), parts.tls.clone()).serve(listener, queue.remote().closed()));

    parts.end_requests.recv().await;
    queue.drain().now_or_never();
    let has_workers = matches!(parts.agents, Agents::Remote);
    let limit = if has_workers { parts.drain_timeout.min(WORKERS_DRAIN) } else { parts.drain_timeout };
    parts.await_work(queue, limit).await;
    let closed = queue.shutdown(Duration::ZERO).await;
    server.await?;
    super::check_stored(closed)
}
