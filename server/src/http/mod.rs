//! What all routes share.

mod access;
mod assets;
mod csv;
mod etag;
mod input;
pub mod metrics;
mod middleware;
pub mod openapi;
mod paging;
mod problem;
mod uploads;

pub use access::{Access, Actor, Admin, Editor, Operator, SESSION_COOKIE, Standing, Support, TenantRef, Viewer, Who};
pub use assets::dashboard;
pub use csv::csv_download;
pub use etag::{Preconditions, content_tag, version_tag};
pub use input::{Body, Checks, Document, Id, Name, Query, decode_text, field_problem};
pub use middleware::{envelop, request_id};
pub use paging::{Paging, Search};
pub use problem::{Error, Result};
pub use uploads::Uploads;

/// Longer than proxies keep an idle connection, so that it is they who close it.
pub const KEEP_ALIVE: std::time::Duration = std::time::Duration::from_secs(125);
