use std::{net::SocketAddr, path::PathBuf};

/// Holds new GPU nodes until they are proven, refuses the GPU Operator's driver on NVSwitch nodes, and names GPUs.
#[derive(clap::Parser, Debug)]
#[command(
    name = "gpugate-webhook",
    version,
    help_template = "{about}\n\n{before-help}{usage-heading} {usage}\n\n{all-args}",
    before_help = "Example:
  gpugate-webhook --listen 0.0.0.0:8443 --health-listen 0.0.0.0:8080 --tls-cert-file tls.crt --tls-key-file tls.key"
)]
pub(crate) struct Args {
    /// Where to serve /mutate and /validate, over TLS
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443", value_parser = address)]
    pub(crate) listen: SocketAddr,
    /// Where to serve /readyz, /livez and /metrics, in plain HTTP
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080", value_parser = address)]
    pub(crate) health_listen: SocketAddr,
    /// The certificate chain, in PEM. It is read again when it changes
    #[arg(long, value_name = "FILE", default_value = "tls.crt")]
    pub(crate) tls_cert_file: PathBuf,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", default_value = "tls.key")]
    pub(crate) tls_key_file: PathBuf,
    /// The kubeconfig file [default: KUBECONFIG, else the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// Print the CustomResourceDefinition of GpuGatePolicy, and exit
    #[arg(long)]
    pub(crate) print_crd: bool,
}

/// Also reads `:8443` and `localhost:8443`, as Go programs do.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let full = match text.rsplit_once(':') {
        Some(("", port)) => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.to_owned(),
    };
    full.parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:8443")
}
