//! What all requests to one service share.

use std::sync::Arc;

use super::catalog::Catalog;
use super::keys::KeyStore;
use super::limits::ServiceLimits;
use super::meter::Meter;
use super::metrics::Metrics;
use super::quota::Quota;

pub(super) struct Shared {
    pub(super) limits: ServiceLimits,
    pub(super) catalog: Catalog,
    pub(super) keys: KeyStore,
    pub(super) requests: Arc<Meter>,
    pub(super) bodies: Arc<Meter>,
    pub(super) replies: Arc<Meter>,
    pub(super) quota: Option<Arc<Quota>>,
    pub(super) metrics: Metrics,
}

impl Shared {
    pub(super) fn new(limits: ServiceLimits) -> Self {
        let ServiceLimits {
            total, per_caller, ..
        } = limits;
        let quota = |rows| Quota::new(rows, limits.row_period);
        Self {
            limits,
            catalog: Catalog::default(),
            keys: KeyStore::new(&limits),
            requests: Meter::new("open requests", total.requests, per_caller.requests),
            bodies: Meter::new("bytes of bodies", total.body_bytes, per_caller.body_bytes),
            replies: Meter::new(
                "bytes of unread replies",
                total.reply_bytes,
                per_caller.reply_bytes,
            ),
            quota: limits.rows_per_caller.map(quota),
            metrics: Metrics::new(),
        }
    }
}
