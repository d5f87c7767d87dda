//! The `tidegate` program.
//!
//! - [`cli`]: its commands.
//! - `control`: the control plane, a folder or file for each feature, with its routes and queries.
//! - [`gateway`]: the limiter's front ends.
//! - `http`: what all routes share: problems, access, bodies and paging.
//! - `jobs`: the control plane's background work.
//! - `embedded`: the private Postgres and Redis of `tidegate up`.

pub mod cli;
mod control;
mod embedded;
pub mod gateway;
mod http;
mod jobs;
