//! The serving certificate, which can be replaced without dropping a connection.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use anyhow::Context as _;
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject as _},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

/// Secret volumes change by swapping a symlink, which file events miss, so the contents are polled.
const POLL: Duration = Duration::from_secs(2);

/// Whichever certificate is current.
#[derive(Debug)]
struct Current(RwLock<Arc<CertifiedKey>>);

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner)))
    }
}

pub(crate) struct Certificate {
    chain_file: PathBuf,
    key_file: PathBuf,
    current: Arc<Current>,
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds everywhere and kube uses it too")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn load(chain_file: &Path, key_file: &Path) -> anyhow::Result<CertifiedKey> {
    let chain = CertificateDer::pem_file_iter(chain_file).and_then(Iterator::collect);
    let chain: Vec<_> = chain.with_context(|| format!("cannot read the certificate {}", chain_file.display()))?;
    let key = PrivateKeyDer::from_pem_file(key_file)
        .with_context(|| format!("cannot read the key {}", key_file.display()))?;
    CertifiedKey::from_der(chain, key, &provider()).with_context(|| {
        format!("{} and {} are not a certificate and its key", chain_file.display(), key_file.display())
    })
}

impl Certificate {
    pub(crate) fn from_files(chain_file: PathBuf, key_file: PathBuf) -> anyhow::Result<Self> {
        let current = Arc::new(Current(RwLock::new(Arc::new(load(&chain_file, &key_file)?))));
        Ok(Self { chain_file, key_file, current })
    }

    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, rustls::Error> {
        let builder =
            ServerConfig::builder_with_provider(Arc::new(provider())).with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_cert_resolver(Arc::clone(&self.current) as _);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }

    /// Takes up new files, for ever. A pair that is only half written is passed over.
    pub(crate) async fn follow(&self) {
        loop {
            tokio::time::sleep(POLL).await;
            if let Ok(loaded) = load(&self.chain_file, &self.key_file) {
                let mut current = self.current.0.write().unwrap_or_else(PoisonError::into_inner);
                if current.cert != loaded.cert {
                    *current = Arc::new(loaded);
                    tracing::info!("serving a new certificate");
                }
            }
        }
    }
}
