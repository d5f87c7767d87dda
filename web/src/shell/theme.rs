//! Light, dark, or as the system is.

use leptos::prelude::document;

use crate::browser;

pub const ALL: [&str; 3] = ["System", "Light", "Dark"];

pub fn current() -> &'static str {
    let chosen = browser::load_preference("theme");
    ALL.into_iter().find(|theme| chosen.as_deref() == Some(theme)).unwrap_or(ALL[0])
}

pub fn apply(theme: &str) {
    browser::save_preference("theme", theme);
    if let Some(root) = document().document_element() {
        drop(root.set_attribute("data-theme", &theme.to_ascii_lowercase()));
    }
}
