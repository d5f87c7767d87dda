//! The sidebar, which folds into a menu on a phone.

use leptos::prelude::*;
use leptos_router::{components::A, hooks::use_location};

use super::{
    LastTenant, Session,
    finder::Finder,
    navigation::{Navigation, alert_badge},
};
use crate::{editor::Workspaces, ui::*};

#[component]
pub fn Sidebar() -> impl IntoView {
    let details = Session::details();
    let LastTenant(tenant) = expect_context();
    let open = RwSignal::new(false);
    let path = use_location().pathname;
    Effect::watch(move || path.get(), move |_, _, _| open.set(false), false);

    view! {
        <aside class="sidebar" class:open=move || open.get()>
            <a class="button skip-link" href="#content" rel="external">
                "Skip to content"
            </a>
            <div class="sidebar-top">
                <a class="brand" href="/">
                    {Icon::TIDE.view()}
                    "Tidegate"
                </a>
                <button
                    type="button"
                    class="button quiet"
                    aria-expanded=move || open.get().to_string()
                    on:click=move |_| open.set(!open.get())
                >
                    {Icon::MENU.view()}
                    "Menu"
                    {move || alert_badge(tenant)}
                </button>
            </div>
            <div class="sidebar-menu">
                <Finder />
                <Navigation />
                <footer>
                    <A href="/account" attr:class="nav-link grow">
                        <span class="truncate">{details.name}</span>
                    </A>
                    <a
                        class="button quiet square"
                        href="/docs/"
                        rel="external"
                        title="API reference"
                        aria-label="API reference"
                    >
                        {Icon::BOOK.view()}
                    </a>
                    <SignOutButton />
                </footer>
            </div>
        </aside>
    }
    .into_any()
}

#[component]
fn SignOutButton() -> impl IntoView {
    let (session, workspaces) = (Session::current(), Workspaces::current());
    let sign_out = move || async move {
        session.end().await?;
        workspaces.clear();
        Ok(())
    };
    let text = move || match untrack(|| workspaces.has_unsaved_work(None)) {
        true => "You have changes to a policy that are neither published nor saved as a draft. They will be lost.",
        false => "This ends your session in this browser.",
    };
    view! {
        <DialogButton label="Sign out" look=Look::IconOnly icon=Icon::SIGN_OUT>
            <Confirm title="Sign out?" text=text() action="Sign out" look=Look::Primary on_confirm=sign_out />
        </DialogButton>
    }
    .into_any()
}
