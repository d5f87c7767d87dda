//! Real servers for Tidegate's tests, all on this machine.
//!
//! Whatever a test starts lives in a [`Scratch`] folder, and ends with it: when it is dropped, or
//! else when the test program ends, however it does.

mod certificates;
mod fleet;
mod pgbouncer;
mod port;
mod postgres;
mod process;
mod redis;
mod scratch;
mod signer;
mod wait;
mod web;
mod work;

pub use self::redis::{Flavour, Redis};
pub use certificates::Certificates;
pub use fleet::{Cluster, Sentinels};
pub use nix::sys::signal::Signal;
pub use pgbouncer::PgBouncer;
pub use port::Port;
pub use postgres::Postgres;
pub use process::{Process, run};
pub use scratch::Scratch;
pub use signer::Signer;
pub use wait::{block_until, eventually};
pub use web::Web;
pub use work::solve;
