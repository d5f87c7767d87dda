//! Notices when the address that is being limited looks like a proxy's rather than a client's.

use policy::{
    Request,
    engine::{Caller, Cdn},
};

pub(super) fn looks_like_a_proxy(request: &Request, caller: &Caller) -> bool {
    let forwards = || ["x-forwarded-for", "forwarded", "x-real-ip"].iter().any(|name| request.header(name).is_some());
    caller.is_proxy
        || caller.address.is_loopback()
        || Cdn::of(caller.address).is_some()
        || (caller.address == request.peer.to_canonical() && forwards())
}
