//! Tidegate's dashboard.

use leptos::prelude::*;

fn main() {
    console_error_panic_hook::set_once();
    mount_to_body(|| view! { <h1>"Tidegate"</h1> });
}
