//! The limiter against a real Redis, with the time injected wherever a window matters.

mod answers;
mod counters;
mod faults;
mod outbound;
mod replay;
mod rig;
mod snapshots;
mod tokens;
mod twins;
