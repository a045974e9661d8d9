//! The server that holds GPU nodes until they are proven.
//!
//! ```text
//! API server ──watches──► Cache ◄──reads── admission ◄──/mutate, /validate── API server
//! ```
//!
//! A review is answered from the cache alone: there is no API call on the request path.

pub mod admission;
pub mod cache;
pub mod crd;
pub mod metrics;

mod args;
mod health;
mod server;
mod tls;

use std::{io::Write as _, process::ExitCode, sync::Arc};

use anyhow::Context as _;
use clap::Parser as _;
use gpugate_engine::{Connection, Interrupts};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use crate::{args::Args, cache::Cache, metrics::Metrics};

/// Runs until SIGTERM or Ctrl-C.
pub fn main() -> ExitCode {
    let args = Args::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info,kube=error"));
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(filter).with_writer(std::io::stderr).init();
    let ended = if args.print_crd {
        crd::yaml().and_then(|yaml| Ok(std::io::stdout().write_all(yaml.as_bytes())?))
    } else {
        tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| runtime.block_on(serve(args)))
    };
    ended.map_or_else(
        |error| {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn serve(args: Args) -> anyhow::Result<()> {
    let mut interrupts = Interrupts::listen();
    let certificate = tls::Certificate::from_files(args.tls_cert_file, args.tls_key_file)?;
    let api = Connection { kubeconfig: args.kubeconfig, ..Connection::default() }.open().await?;
    let bind = async |address| TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"));
    let (reviews, probes) = (bind(args.listen).await?, bind(args.health_listen).await?);

    let (cache, metrics, stop) = (Arc::new(Cache::default()), Arc::new(Metrics::default()), CancellationToken::new());
    let admission = server::serve(reviews, Some(certificate.acceptor()?), admission::router(&cache, &metrics), &stop);
    let health = server::serve(probes, None, health::router(&cache, &metrics), &stop);
    let until_stopped = async {
        tracing::info!(listen = %args.listen, health = %args.health_listen, "serving");
        tokio::select! {
            () = interrupts.next() => {}
            () = cache.follow(&api) => {}
            () = certificate.follow() => {}
        }
        tracing::info!("draining");
        stop.cancel();
    };
    tokio::join!(admission, health, until_stopped);
    Ok(())
}
