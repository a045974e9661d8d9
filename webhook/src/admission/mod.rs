//! `/mutate` and `/validate`.

mod answer;
mod rules;

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::{Body, to_bytes},
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    routing::post,
};
use gpugate_gate::NodeDecider;
use gpugate_model::object::{Review, Write};
use jiff::Timestamp;

use self::answer::Answer;
use crate::{cache::Cache, metrics::Metrics, server::CLIENT_TIMEOUT};

/// An update carries the object twice, and the API server accepts objects of up to 3 MiB.
pub const MAX_BYTES: usize = 8 << 20;

type Rule = fn(&NodeDecider, &Write, &str) -> Answer;
type Refusal = (StatusCode, String);

/// The routes, apart from any listener.
pub fn router(cache: &Arc<Cache>, metrics: &Arc<Metrics>) -> Router {
    let route = |name: &'static str, rule: Rule| {
        let (cache, metrics) = (Arc::clone(cache), Arc::clone(metrics));
        post(async move |headers: HeaderMap, body: Body| {
            let review = answer(name, rule, &read(&headers, body).await?, &cache, &metrics)?;
            Ok::<_, Refusal>(([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], review))
        })
    };
    Router::new()
        .route("/mutate", route("mutate", rules::mutate))
        .route("/validate", route("validate", rules::validate))
}

async fn read(headers: &HeaderMap, body: Body) -> Result<axum::body::Bytes, Refusal> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("a review has at most {} MiB\n", MAX_BYTES >> 20));
    let announced = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if announced > Some(MAX_BYTES) {
        return Err(too_large());
    }
    match tokio::time::timeout(CLIENT_TIMEOUT, to_bytes(body, MAX_BYTES)).await {
        Ok(bytes) => bytes.map_err(|_| too_large()),
        Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "the review did not arrive in time\n".to_owned())),
    }
}

fn answer(route: &'static str, rule: Rule, body: &[u8], cache: &Cache, metrics: &Metrics) -> Result<Vec<u8>, Refusal> {
    let started = Instant::now();
    let Review { uid, kind, name, user, write } =
        Review::parse(body).map_err(|error| (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {error}\n")))?;
    let cluster = cache
        .read()
        .ok_or_else(|| (StatusCode::SERVICE_UNAVAILABLE, "the cluster has not been read yet\n".to_owned()))?;
    let answer = match (NodeDecider::of(&cluster, Timestamp::now()), write) {
        (Some(decider), Ok(Some(write))) => rule(&decider, &write, &user),
        // An object that we cannot read must not be kept out of the cluster by us.
        (Some(_), Err(error)) => {
            Answer::warning(format!("gpugate cannot read this object, and has let it pass: {error}"))
        }
        _ => Answer::default(),
    };
    drop(cluster);
    let kind = kind.map_or("other", |kind| kind.name);
    if let Some(why) = &answer.denial {
        tracing::info!(kind, name, user, why, "denied");
    }
    metrics.count_review(route, kind, answer.decision(), started.elapsed());
    Ok(answer.into_review(uid))
}
