//! Real servers for Tidegate's tests, all on this machine.
//!
//! Whatever a test starts lives in a [`Scratch`] folder, and ends with it: when it is dropped, or
//! else when the test program ends, however it does.

mod process;
mod redis;
mod scratch;
mod signer;
mod wait;
mod web;
mod work;

pub use self::redis::Redis;
pub use nix::sys::signal::Signal;
pub use process::Process;
pub use scratch::Scratch;
pub use signer::Signer;
pub use wait::{block_until, eventually};
pub use web::Web;
pub use work::solve;
