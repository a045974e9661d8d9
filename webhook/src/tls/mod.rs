//! The serving certificate, which can be replaced without dropping a connection.

mod rotation;
mod secret;

use std::{
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use anyhow::{Context as _, bail, ensure};
use gpugate_engine::Api;
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject as _},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use self::rotation::Terms;
pub(crate) use self::secret::REGISTRATIONS;
use crate::args::Args;

/// Secret volumes change by swapping a symlink, which file events miss, so the contents are polled.
const FILE_POLL: Duration = Duration::from_secs(2);

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds everywhere and kube uses it too")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Whichever certificate is current.
#[derive(Debug, Default)]
pub(crate) struct Certificate(RwLock<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.current()
    }
}

impl Certificate {
    fn current(&self) -> Option<Arc<CertifiedKey>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.current().is_some()
    }

    /// Serves this pair from the next connection on, if it is one.
    fn replace(&self, chain: &[u8], key: &[u8]) -> anyhow::Result<()> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
        if self.current().is_none_or(|current| current.cert != chain) {
            let pair = CertifiedKey::from_der(chain, PrivateKeyDer::from_pem_slice(key)?, &provider())?;
            *self.0.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(pair));
            tracing::info!("serving a new certificate");
        }
        Ok(())
    }

    pub(crate) fn acceptor(self: &Arc<Self>) -> Result<TlsAcceptor, rustls::Error> {
        let builder =
            ServerConfig::builder_with_provider(Arc::new(provider())).with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_cert_resolver(Arc::clone(self) as _);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

/// Where certificates come from.
pub(crate) enum Source {
    /// Someone else issues them, such as cert-manager.
    Files { chain: PathBuf, key: PathBuf },
    /// The leader issues them, into a Secret that the replicas share.
    Secret { name: String, terms: Terms },
}

impl Source {
    pub(crate) fn of(args: &Args) -> anyhow::Result<Self> {
        ensure!(args.tls_lifetime.0 >= Terms::SHORTEST, "--tls-lifetime must be at least {:?}", Terms::SHORTEST);
        match (args.tls_cert_file.clone().zip(args.tls_key_file.clone()), args.tls_secret.clone()) {
            (Some((chain, key)), _) => Ok(Self::Files { chain, key }),
            (None, Some(name)) => {
                Ok(Self::Secret { name, terms: Terms { names: args.tls_name.clone(), lifetime: args.tls_lifetime.0 } })
            }
            (None, None) => bail!("there is no certificate: pass --tls-cert-file and --tls-key-file, or --tls-secret"),
        }
    }

    /// Loads what can be had without waiting.
    pub(crate) fn load_now(&self, certificate: &Certificate) -> anyhow::Result<()> {
        let Self::Files { chain, key } = self else { return Ok(()) };
        let read = |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let loaded = certificate.replace(&read(chain)?, &read(key)?);
        loaded.with_context(|| format!("{} and {} are not a certificate and its key", chain.display(), key.display()))
    }

    /// Keeps `certificate` current, for ever.
    pub(crate) async fn follow(
        &self,
        certificate: &Certificate,
        api: &Api,
        namespace: &str,
        is_leading: watch::Receiver<bool>,
    ) {
        if let Self::Secret { name, terms } = self {
            return secret::follow(certificate, api, namespace, name, terms, is_leading).await;
        }
        loop {
            tokio::time::sleep(FILE_POLL).await;
            // A pair that is only half written is passed over.
            let _ = self.load_now(certificate);
        }
    }
}
