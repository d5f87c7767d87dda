//! Brief confirmations that outlive the page which raised them.

use std::time::Duration;

use leptos::prelude::*;

use super::{Notice, Tone};

const LIFETIME: Duration = Duration::from_secs(5);

thread_local! {
    static LATEST: ArcRwSignal<Option<String>> = ArcRwSignal::default();
}

pub fn toast(text: impl Into<String>) {
    LATEST.with(|latest| latest.set(Some(text.into())));
}

#[component]
pub fn Toasts() -> impl IntoView {
    let latest = RwSignal::from(LATEST.with(Clone::clone));
    let show = move |text: String| {
        crate::browser::after(LIFETIME, move || latest.set(None));
        view! { <Notice tone=Tone::Good>{text}</Notice> }
    };
    view! {
        <div class="toasts" role="status">
            {move || latest.get().map(show)}
        </div>
    }
}
