//! Brief confirmations that outlive the page which raised them, and the warning that a change is not in force.

use std::time::Duration;

use leptos::prelude::*;

use super::{Notice, Tone};
use crate::client::{self, Pending};

const LIFETIME: Duration = Duration::from_secs(5);
const WARNING_LIFETIME: Duration = Duration::from_secs(15);

thread_local! {
    static LATEST: ArcRwSignal<Option<String>> = ArcRwSignal::default();
}

/// Confirms the change that was just made, unless that is in force nowhere.
pub fn toast(text: impl Into<String>) {
    let is_true = client::pending().get_untracked().is_none_or(|pending| !pending.in_force_nowhere);
    LATEST.with(|latest| latest.set(is_true.then(|| text.into())));
}

#[component]
pub fn Toasts() -> impl IntoView {
    let (latest, warning) = (RwSignal::from(LATEST.with(Clone::clone)), RwSignal::new(None));
    // It outlasts later calls that have nothing to say, since a page may look things up by POST.
    Effect::new(move || {
        if let Some(Pending { reason, .. }) = client::pending().get() {
            warning.set(Some(reason));
        }
    });
    let confirm = move |text: String| {
        crate::browser::after(LIFETIME, move || latest.set(None));
        view! { <Notice tone=Tone::Good>{text}</Notice> }
    };
    let warn = move |reason: String| {
        crate::browser::after(WARNING_LIFETIME, move || warning.set(None));
        view! { <Notice tone=Tone::Warning>{reason}</Notice> }
    };
    view! {
        <div class="toasts">
            <div role="status">{move || latest.get().map(confirm)}</div>
            <div aria-live="assertive">{move || warning.get().map(warn)}</div>
        </div>
    }
}
