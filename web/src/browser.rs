//! The browser's timers, storage and address bar.

use std::time::Duration;

use leptos::prelude::*;
use leptos_router::{NavigateOptions, hooks};

/// Runs `action` later, unless the effect or view that asked is run again or removed first.
pub fn after(delay: Duration, action: impl FnOnce() + 'static) {
    if let Ok(timer) = set_timeout_with_handle(action, delay) {
        on_cleanup(move || timer.clear());
    }
}

/// What a search field holds once the typing has paused, unless that is blank.
pub fn search_term(text: RwSignal<String>) -> Memo<Option<String>> {
    let debounced = RwSignal::new(text.get_untracked());
    Effect::new(move || {
        let text = text.get();
        after(Duration::from_millis(200), move || debounced.set(text));
    });
    Memo::new(move |_| Some(debounced.read().trim().to_owned()).filter(|term| !term.is_empty()))
}

/// A preference kept in this browser, if it allows that.
pub fn load_preference(name: &str) -> Option<String> {
    window().local_storage().ok()??.get_item(name).ok()?
}

pub fn save_preference(name: &str, value: &str) {
    if let Ok(Some(storage)) = window().local_storage() {
        drop(storage.set_item(name, value));
    }
}

/// Asks a question that cannot wait for a dialog of our own.
pub fn confirm(question: &str) -> bool {
    window().confirm_with_message(question).unwrap_or(false)
}

/// A part of the URL's path, by its name in the route.
pub fn path_parameter(name: &'static str) -> Memo<Option<String>> {
    let parts = hooks::use_params_map();
    Memo::new(move |_| parts.read().get(name))
}

/// The same, as a number. Anything else becomes one that nothing has, so that the API answers 404.
pub fn path_number(name: &'static str) -> Memo<i64> {
    let part = path_parameter(name);
    // Leaving the page takes the part away, which is no new number.
    Memo::new(move |last| part.get().map_or(last.copied(), |digits| digits.parse().ok()).unwrap_or(-1))
}

/// Escapes text for a URL's path or query.
pub fn percent_encoded(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}

/// A page's path with those of the parameters that have a value.
pub fn with_query(path: &str, parameters: &[(&str, Option<&str>)]) -> String {
    let given = parameters.iter().filter_map(|(name, value)| {
        Some(format!("{name}={}", percent_encoded(value.filter(|value| !value.is_empty())?)))
    });
    let query = given.collect::<Vec<_>>().join("&");
    if query.is_empty() { path.into() } else { format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' }) }
}

/// A parameter of the URL's query, so that what it selects can be linked to.
pub fn query(name: &'static str) -> (Memo<Option<String>>, SignalSetter<Option<String>>) {
    hooks::query_signal_with_options(name, NavigateOptions { replace: true, scroll: false, ..Default::default() })
}

/// Goes to another page of the dashboard.
pub fn navigator() -> Callback<String> {
    let navigate = hooks::use_navigate();
    Callback::new(move |path: String| navigate(&path, NavigateOptions::default()))
}
