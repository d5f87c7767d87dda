//! Notices when the address that is being limited looks like a proxy's rather than a client's.

use policy::{
    Entry, Request,
    engine::{Caller, CallerSet},
};
use std::sync::LazyLock;

/// Cloudflare's published ranges. They only ever lead to a warning, so they need not be current.
static CDN: LazyLock<CallerSet> = LazyLock::new(|| {
    let ranges = "173.245.48.0/20 103.21.244.0/22 103.22.200.0/22 103.31.4.0/22 141.101.64.0/18 108.162.192.0/18 \
                  190.93.240.0/20 188.114.96.0/20 197.234.240.0/22 198.41.128.0/17 162.158.0.0/15 104.16.0.0/13 \
                  104.24.0.0/14 172.64.0.0/13 131.0.72.0/22 2400:cb00::/32 2606:4700::/32 2803:f800::/32 \
                  2405:b500::/32 2405:8100::/32 2a06:98c0::/29 2c0f:f248::/32";
    CallerSet::new(
        &ranges
            .split_whitespace()
            .map(|range| range.parse().expect("the ranges are written correctly"))
            .collect::<Vec<Entry>>(),
    )
});

pub(super) fn looks_like_a_proxy(request: &Request, caller: &Caller) -> bool {
    let forwards = || ["x-forwarded-for", "forwarded", "x-real-ip"].iter().any(|name| request.header(name).is_some());
    caller.is_proxy
        || caller.address.is_loopback()
        || CDN.has_address(caller.address)
        || (caller.address == request.peer.to_canonical() && forwards())
}
