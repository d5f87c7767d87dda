//! Buttons, and the small controls that sit beside them in toolbars.

use leptos::prelude::*;

use super::Icon;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Look {
    #[default]
    Plain,
    Primary,
    Danger,
    Quiet,
    /// Shows the icon alone; the label is for tooltips and screen readers.
    IconOnly,
}

impl Look {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Plain => "button",
            Self::Primary => "button primary",
            Self::Danger => "button danger",
            Self::Quiet => "button quiet",
            Self::IconOnly => "button quiet square",
        }
    }
}

#[component]
pub fn Button(
    #[prop(into)] label: String,
    #[prop(into)] on_click: Callback<()>,
    #[prop(optional)] look: Look,
    #[prop(optional, into)] icon: MaybeProp<Icon>,
    #[prop(optional, into)] disabled: MaybeProp<bool>,
) -> impl IntoView {
    let hidden_label = (look == Look::IconOnly).then(|| label.clone());
    view! {
        <button
            type="button"
            class=look.class()
            title=hidden_label.clone()
            aria-label=hidden_label
            disabled=move || disabled.get().unwrap_or(false)
            on:click=move |_| on_click.run(())
        >
            {move || icon.get().map(Icon::view)}
            {(look != Look::IconOnly).then_some(label)}
        </button>
    }
    .into_any()
}

#[component]
pub fn LinkButton(
    #[prop(into)] label: String,
    #[prop(into)] href: String,
    #[prop(optional)] look: Look,
) -> impl IntoView {
    view! {
        <a class=look.class() href=href>
            {label}
        </a>
    }
    .into_any()
}

#[component]
pub fn DownloadButton(label: &'static str, #[prop(into)] href: Signal<String>, file: String) -> impl IntoView {
    view! {
        <a class="button" href=move || href.get() download=file>
            {Icon::DOWN.view()}
            {label}
        </a>
    }
    .into_any()
}

/// A row of buttons of which one is pressed.
#[component]
pub fn Segments(
    label: &'static str,
    options: Vec<&'static str>,
    #[prop(into)] selected: Signal<&'static str>,
    #[prop(into)] on_select: Callback<(&'static str,)>,
) -> impl IntoView {
    let segment = move |option| {
        let pressed = move || (selected.get() == option).to_string();
        view! {
            <button type="button" aria-pressed=pressed on:click=move |_| on_select.run((option,))>
                {option}
            </button>
        }
    };
    view! {
        <div class="segments" role="group" aria-label=label>
            {options.into_iter().map(segment).collect_view()}
        </div>
    }
    .into_any()
}

#[component]
pub fn Search(label: &'static str, text: RwSignal<String>, #[prop(optional)] autofocus: bool) -> impl IntoView {
    view! {
        <div class="search">
            {Icon::SEARCH.view()}
            <input
                class="input compact"
                type="search"
                aria-label=label
                placeholder=label
                autofocus=autofocus
                prop:value=move || text.get()
                on:input=move |event| text.set(event_target_value(&event))
            />
        </div>
    }
    .into_any()
}
