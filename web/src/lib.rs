//! Tidegate's dashboard: a client-rendered Leptos app that speaks only the public REST API.
//!
//! - [`shell`]: the session, the current tenant, the sidebar, the finder and the routes.
//! - [`pages`] and [`editor`]: what the routes show.
//! - [`ui`] and [`charts`]: the components that those are built from.
//! - [`client`]: calls to the API, and data that follows them.

mod browser;
mod charts;
mod client;
mod editor;
mod format;
mod pages;
mod shell;
mod ui;

#[wasm_bindgen::prelude::wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    leptos::mount::mount_to_body(shell::App);
}
