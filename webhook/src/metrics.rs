//! Prometheus metrics. No label holds a name from the cluster, so their number is bounded.

use std::time::Duration;

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// Everything that `/metrics` shows.
#[derive(Debug)]
pub struct Metrics {
    registry: Registry,
    reviews: Family<Labels<3>, Counter>,
    review_seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("gpugate");
        let (reviews, review_seconds) = (Family::default(), Histogram::new(exponential_buckets(0.000_1, 2.5, 11)));
        registry.register(
            "admission_reviews",
            "Admission reviews, by route, kind and decision",
            Family::clone(&reviews),
        );
        registry.register(
            "admission_duration_seconds",
            "Time from a review's last byte to its answer",
            review_seconds.clone(),
        );
        Self { registry, reviews, review_seconds }
    }
}

impl Metrics {
    pub(crate) fn count_review(&self, route: &'static str, kind: &'static str, decision: &'static str, took: Duration) {
        self.reviews.get_or_create(&[("route", route), ("kind", kind), ("decision", decision)]).inc();
        self.review_seconds.observe(took.as_secs_f64());
    }

    /// The metrics in Prometheus's text format.
    pub fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}
