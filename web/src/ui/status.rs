//! What a page says about itself: badges, notices, and its loading, empty and failed states.

use leptos::prelude::*;

use super::{Button, Card, Icon, LinkButton, message};
use crate::client::{Failure, describe, headline};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Neutral,
    Info,
    Good,
    Warning,
    Bad,
}

impl Tone {
    pub fn class(self, base: &str) -> String {
        let tone = match self {
            Self::Neutral => "neutral",
            Self::Info => "info",
            Self::Good => "good",
            Self::Warning => "warning",
            Self::Bad => "bad",
        };
        format!("{base} {tone}")
    }

    pub fn badge(self, text: impl Into<String>) -> AnyView {
        view! { <span class=self.class("badge")>{text.into()}</span> }.into_any()
    }

    /// A bar filled to a share between 0 and 1. The figure belongs beside it, as text.
    pub fn meter(self, share: f64) -> AnyView {
        let width = format!("{:.1}%", 100.0 * share.clamp(0.0, 1.0));
        view! {
            <span class=self.class("meter")>
                <i style:width=width />
            </span>
        }
        .into_any()
    }
}

#[component]
pub fn Notice(tone: Tone, children: Children) -> impl IntoView {
    let icon = match tone {
        Tone::Neutral | Tone::Info => Icon::INFO,
        Tone::Good => Icon::CHECK,
        Tone::Warning | Tone::Bad => Icon::ALERT,
    };
    view! {
        <div class=tone.class("notice") role=(tone == Tone::Bad).then_some("alert")>
            {icon.view()}
            <div class="grow">{children()}</div>
        </div>
    }
    .into_any()
}

#[component]
pub fn Empty(
    icon: Icon,
    #[prop(into)] title: String,
    #[prop(into)] text: String,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <div class="empty">
            {icon.view()} <h2>{title}</h2> <p>{message(&text)}</p> {children.map(|children| children())}
        </div>
    }
    .into_any()
}

#[component]
pub fn Loading() -> impl IntoView {
    view! {
        <div class="skeleton" role="status" aria-label="Loading">
            <i />
            <i />
            <i />
        </div>
    }
    .into_any()
}

#[component]
pub fn Failed(failure: Failure, #[prop(into)] on_retry: Callback<()>) -> impl IntoView {
    let way_on = match failure.status {
        404 => view! { <LinkButton label="Go to the start" href="/" /> }.into_any(),
        _ => view! { <Button label="Try again" on_click=on_retry /> }.into_any(),
    };
    view! {
        <div role="alert">
            <Empty icon=Icon::ALERT title=headline(&failure) text=describe(&failure)>
                {way_on}
            </Empty>
        </div>
    }
    .into_any()
}

/// A line of warning, for where a notice would be too loud.
pub fn note(tone: Tone, text: &str) -> AnyView {
    view! { <p class=tone.class("note")>{Icon::ALERT.view()} <span>{message(text)}</span></p> }.into_any()
}

/// An [`Empty`] that offers no action.
pub fn empty(icon: Icon, title: &'static str, text: &'static str) -> AnyView {
    view! { <Empty icon title text /> }.into_any()
}

pub fn empty_card(icon: Icon, title: &'static str, text: &'static str) -> AnyView {
    view! { <Card flush=true>{empty(icon, title, text)}</Card> }.into_any()
}

/// An [`empty_card`] with a link to where it can be filled.
pub fn empty_card_with_link(
    icon: Icon,
    title: &'static str,
    text: &'static str,
    label: &'static str,
    href: String,
) -> AnyView {
    view! {
        <Card flush=true>
            <Empty icon title text>
                <LinkButton label href />
            </Empty>
        </Card>
    }
    .into_any()
}

/// Stands in for the rows of a titled card.
pub fn empty_line(text: &'static str) -> AnyView {
    view! { <p class="item muted">{text}</p> }.into_any()
}
