//! Counters in Redis.
//!
//! Decisions of one tenant that arrive while a script call is in flight go out together in the
//! next. There is no timer: a lone decision leaves at once.

mod batch;
mod batcher;
pub(crate) mod keys;
mod link;

pub(crate) use batcher::Batcher;
pub use link::{Link, StoreError};
