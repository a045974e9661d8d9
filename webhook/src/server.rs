//! Serves a router, with limits on slow clients and a drain at the end.

use std::time::Duration;

use axum::Router;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::{
        conn::auto::Builder,
        graceful::{GracefulShutdown, Watcher},
    },
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

/// How long a client may take over each of its handshake, its first byte and its body.
pub(crate) const CLIENT_PATIENCE: Duration = Duration::from_secs(5);
/// Longer than the 90 seconds for which Go's client keeps an idle connection, so that it is the one to close it.
const IDLE_PATIENCE: Duration = Duration::from_mins(2);

/// Serves until `stop`, then lets requests in progress finish.
pub(crate) async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router, stop: CancellationToken) {
    let connections = GracefulShutdown::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => drop(tokio::spawn(greet(socket, tls.clone(), router.clone(), connections.watcher()))),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                // Usually for want of file descriptors, which takes a moment to pass.
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    let _ = timeout(CLIENT_PATIENCE, connections.shutdown()).await;
}

async fn greet(socket: TcpStream, tls: Option<TlsAcceptor>, router: Router, watcher: Watcher) {
    // Only latency depends on it.
    let _ = socket.set_nodelay(true);
    let Some(tls) = tls else { return converse(socket, router, watcher).await };
    match timeout(CLIENT_PATIENCE, tls.accept(socket)).await {
        Ok(Ok(stream)) => converse(stream, router, watcher).await,
        Ok(Err(error)) => tracing::debug!(%error, "TLS handshake failed"),
        Err(_) => tracing::debug!("TLS handshake timed out"),
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, router: Router, watcher: Watcher) {
    // A client that says nothing at all would otherwise be waited for while its protocol is being told.
    let mut stream = tokio::io::BufReader::new(stream);
    if timeout(CLIENT_PATIENCE, tokio::io::AsyncBufReadExt::fill_buf(&mut stream)).await.is_err() {
        return;
    }
    let is_http2 = stream.buffer().starts_with(b"PRI");
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_PATIENCE);
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(Duration::from_secs(30));
    let builder = if is_http2 { builder.http2_only() } else { builder.http1_only() };
    if let Err(error) =
        watcher.watch(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))).await
    {
        tracing::debug!(%error, "connection ended");
    }
}
