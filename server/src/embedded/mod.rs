//! The private Postgres and Redis of `tidegate up`: real servers, as child processes on Unix sockets.

mod data_dir;
pub mod disk;
mod postgres;
mod process;
mod redis;

pub use data_dir::DataDir;
pub use postgres::{start_postgres, url_of_postgres};
pub use process::Process;
pub use redis::{start_redis, url_of_redis};
