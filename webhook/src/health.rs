//! The plain HTTP routes, for the kubelet and Prometheus.

use std::sync::Arc;

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    routing::get,
};

use crate::{cache::Cache, metrics::Metrics, tls::Certificate};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) fn router(cache: &Arc<Cache>, certificate: &Arc<Certificate>, metrics: &Arc<Metrics>) -> Router {
    let (cache, certificate, metrics) = (Arc::clone(cache), Arc::clone(certificate), Arc::clone(metrics));
    let ready = async move || match (cache.read().is_some(), certificate.is_loaded()) {
        (true, true) => (StatusCode::OK, "ok\n"),
        (false, _) => (StatusCode::SERVICE_UNAVAILABLE, "the cluster has not been read yet\n"),
        (_, false) => (StatusCode::SERVICE_UNAVAILABLE, "there is no certificate yet\n"),
    };
    Router::new()
        .route("/livez", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.render())))
}
