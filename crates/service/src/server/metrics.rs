//! What a service tells Prometheus. No label comes from a client, and none names one.

use std::fmt;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Label = [(&'static str, String); 1];

pub(super) struct Metrics {
    registry: Registry,
    pub(super) responses: Family<Label, Counter>,
    pub(super) rows: Family<Label, Counter>,
    pub(super) block_seconds: Family<Label, Histogram, fn() -> Histogram>,
    pub(super) cancelled: Counter,
    pub(super) open_requests: Gauge,
    pub(super) body_bytes: Gauge,
    pub(super) reply_bytes: Gauge,
    pub(super) keys: Gauge,
    pub(super) key_bytes: Gauge,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut registry = Registry::with_prefix("cipherblas");
        // From a quarter of a millisecond to four minutes.
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.00025, 4.0, 11));
        let block_seconds = Family::new_with_constructor(histogram);
        registry.register(
            "block_seconds",
            "The time to evaluate one row block, by plan",
            block_seconds.clone(),
        );
        Self {
            block_seconds,
            responses: add(&mut registry, "responses", "Responses, by status"),
            rows: add(&mut registry, "rows", "Rows that were answered, by plan"),
            cancelled: add(&mut registry, "cancelled", "Evaluations whose client left"),
            open_requests: add(&mut registry, "open_requests", "Requests that are open"),
            body_bytes: add(&mut registry, "body_bytes", "The size of their bodies"),
            reply_bytes: add(&mut registry, "reply_bytes", "The size of unread replies"),
            keys: add(&mut registry, "keys", "Registered sets of public keys"),
            key_bytes: add(&mut registry, "key_bytes", "The estimated memory of keys"),
            registry,
        }
    }

    pub(super) fn text(&self) -> Result<String, fmt::Error> {
        let mut text = String::new();
        encode(&mut text, &self.registry).map(|()| text)
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}
