//! Going from one tenant to another, among however many there are.

use api::endpoints::*;
use leptos::{ev, prelude::*};

use super::LastTenant;
use crate::{client::Paged, format, ui::*};

#[component]
pub fn Switcher() -> impl IntoView {
    let LastTenant(tenant) = expect_context();
    let name = move || tenant.get().map_or("Choose a tenant".into(), |tenant| tenant.name);
    let open = RwSignal::new(false);
    let shortcut = window_event_listener(ev::keydown, move |event| {
        if event.key() == "k" && (event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            open.set(true);
        }
    });
    on_cleanup(move || shortcut.remove());
    view! {
        <button type="button" class="button switcher" title="Switch tenant (Ctrl+K)" on:click=move |_| open.set(true)>
            {move || avatar(&name())}
            <span class="grow truncate">{name}</span>
            {Icon::SWITCH.view()}
        </button>
        <Show when=move || open.get()>
            <Modal on_close=move || open.set(false)>
                <TenantPicker />
            </Modal>
        </Show>
    }
    .into_any()
}

fn avatar(name: &str) -> AnyView {
    view! {
        <span class="avatar" aria-hidden="true">
            {name.chars().next()}
        </span>
    }
    .into_any()
}

#[component]
fn TenantPicker() -> impl IntoView {
    let dismiss = Dismiss::current();
    let search = RwSignal::new(String::new());
    let link = move |tenant: api::Tenant| {
        view! {
            <li>
                <a class="nav-link" href=format!("/t/{}", tenant.slug) on:click=move |_| dismiss.run()>
                    {avatar(&tenant.name)}
                    <span class="grow truncate">{tenant.name}</span>
                    <span class="muted">{format::capitalized(tenant.role.as_str())}</span>
                </a>
            </li>
        }
    };
    let tenants = Paged::search(ListTenants::url(), search).view(
        || view! { <p class="muted">"No tenant matches."</p> }.into_any(),
        move |tenants| view! { <ul>{tenants.into_iter().map(link).collect_view()}</ul> }.into_any(),
    );
    view! {
        <Dialog title="Switch tenant">
            <div class="dialog-body stack">
                <Search label="Search tenants" text=search autofocus=true />
                {tenants}
            </div>
        </Dialog>
    }
    .into_any()
}
