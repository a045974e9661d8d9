//! Installs gpugate on the lab as a user would: the real server, and the real chart through Helm.

use std::{
    io::{Read as _, Write as _},
    net::TcpStream,
    path::PathBuf,
};

use anyhow::{Context as _, bail};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{
    Lab, paths,
    process::{Process, free_ports, wait_for},
};

/// A running `gpugate-webhook`. Dropping it kills the process.
#[derive(Debug)]
pub struct Webhook {
    process: Process,
    /// The port of `/mutate` and `/validate`.
    pub port: u16,
    health_port: u16,
    log: PathBuf,
}

impl Webhook {
    /// The body of a successful answer from the health port.
    pub fn get(&self, path: &str) -> anyhow::Result<String> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.health_port))?;
        write!(socket, "GET {path} HTTP/1.0\r\n\r\n")?;
        let mut answer = String::new();
        socket.read_to_string(&mut answer)?;
        let (head, body) = answer.split_once("\r\n\r\n").context("no answer")?;
        if head.contains(" 200 ") { Ok(body.to_owned()) } else { bail!("{head}") }
    }

    /// What it has logged.
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Sends SIGTERM, and returns whether it then ended with success.
    pub fn terminate(&mut self) -> anyhow::Result<bool> {
        std::process::Command::new("/bin/sh").args(["-c", &format!("kill -TERM {}", self.process.id())]).status()?;
        wait_for("the webhook to end", || Ok(self.process.ended())).map(|status| status.success())
    }
}

impl Lab {
    /// Starts the server and installs the chart for it, with each of `values` passed to `--set`.
    pub fn install_gate(&self, values: &[&str]) -> anyhow::Result<Webhook> {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        std::fs::write(self.folder().join("tls.crt"), issued.cert.pem())?;
        std::fs::write(self.folder().join("tls.key"), issued.signing_key.serialize_pem())?;
        let [port] = free_ports()?;
        let server = [
            format!("webhook.url=https://127.0.0.1:{port}"),
            format!("webhook.caBundle={}", BASE64_STANDARD.encode(issued.cert.pem())),
        ];
        let chart = paths::repository().join("manifests/chart");
        let mut args = vec!["install", "gpugate", chart.to_str().context("the checkout's path is not UTF-8")?];
        args.extend(server.iter().map(String::as_str).chain(values.iter().copied()).flat_map(|value| ["--set", value]));
        self.run("helm", &args)?;

        let webhook = self.start_webhook(port)?;
        // The API server takes a moment to notice new registrations.
        self.wait_until("the API server to call the webhook", || {
            self.block_on(
                self.client().create("/api/v1/nodes?dryRun=All", &json!({"metadata": {"name": "rehearsal"}})),
            )?;
            let metrics = webhook.get("/metrics")?;
            Ok(metrics.contains(r#"route="mutate""#) && metrics.contains(r#"route="validate""#))
        })?;
        Ok(webhook)
    }

    /// Starts a server on `port` with the certificate of [`Self::install_gate`], and waits until it is ready.
    pub fn start_webhook(&self, port: u16) -> anyhow::Result<Webhook> {
        let [health_port] = free_ports()?;
        let mut command = Process::command(paths::product()?.join("gpugate-webhook"));
        command.args([
            "--listen",
            &format!("127.0.0.1:{port}"),
            "--health-listen",
            &format!("127.0.0.1:{health_port}"),
        ]);
        command
            .args(["--tls-cert-file", "tls.crt", "--tls-key-file", "tls.key"])
            .current_dir(self.folder())
            .env("KUBECONFIG", self.kubeconfig());
        let log = self.folder().join(format!("webhook-{health_port}.log"));
        let mut webhook = Webhook { process: Process::start(&mut command, &log)?, port, health_port, log };
        wait_for("the webhook", || match webhook.process.ended() {
            Some(_) => bail!("the webhook has ended: {}", webhook.log()),
            None => Ok(webhook.get("/readyz").ok()),
        })?;
        Ok(webhook)
    }

    /// Writes a kubeconfig called `name` that presents `token`.
    pub fn kubeconfig_with_token(&self, name: &str, token: &str) -> anyhow::Result<PathBuf> {
        self.control_plane.kubeconfig_for(name, token)
    }
}
