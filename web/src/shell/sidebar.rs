//! The navigation, which folds into a menu on a phone.

use api::endpoints::*;
use leptos::prelude::*;
use leptos_router::{components::A, hooks::use_location};

use super::{LastTenant, Session, switcher::Switcher};
use crate::{client::Call, editor::Workspaces, ui::*};

/// Label, path and icon.
type Link = (&'static str, &'static str, Icon);

const TENANT_LINKS: [(&str, &[Link]); 5] = [
    (
        "Monitor",
        &[
            ("Traffic", "/traffic", Icon::CHART),
            ("Alerts", "/alerts", Icon::BELL),
            ("False positives", "/false-positives", Icon::FLAG),
            ("Look up a caller", "/callers", Icon::SEARCH),
            ("Rollout", "/rollout", Icon::SERVERS),
        ],
    ),
    (
        "Limits",
        &[
            ("Policy", "/policy", Icon::SLIDERS),
            ("Drafts", "/drafts", Icon::DRAFT),
            ("History", "/history", Icon::HISTORY),
            ("Overrides", "/overrides", Icon::OVERRIDE),
        ],
    ),
    ("Abuse", &[("Logins", "/logins", Icon::SHIELD), ("IP lists", "/lists", Icon::GLOBE)]),
    (
        "Tuning",
        &[
            ("Recommendations", "/recommendations", Icon::TARGET),
            ("Reports", "/reports", Icon::REPORT),
            ("Imported logs", "/imports", Icon::UPLOAD),
        ],
    ),
    (
        "Tenant",
        &[
            ("Connect your app", "/connect", Icon::PLUG),
            ("Keys", "/keys", Icon::KEY),
            ("Secrets", "/secrets", Icon::LOCK),
            ("Webhooks", "/webhooks", Icon::SEND),
            ("Members", "/members", Icon::PEOPLE),
            ("Audit log", "/audit", Icon::LIST),
            ("Settings", "/settings", Icon::GEAR),
        ],
    ),
];

const OPERATOR_LINKS: &[Link] = &[
    ("Health", "/health", Icon::PULSE),
    ("Tenants", "/tenants", Icon::BUILDING),
    ("Users", "/users", Icon::PERSON),
    ("Shared lists", "/shared-lists", Icon::GLOBE),
    ("All traffic", "/traffic", Icon::CHART),
    ("All reports", "/reports", Icon::REPORT),
    ("All activity", "/audit", Icon::LIST),
];

#[component]
pub fn Sidebar() -> impl IntoView {
    let details = Session::details();
    let LastTenant(tenant) = expect_context();
    let slug = Memo::new(move |_| tenant.read().as_ref().map(|tenant| tenant.slug.clone()));
    let open = RwSignal::new(false);
    let path = use_location().pathname;
    Effect::watch(move || path.get(), move |_, _, _| open.set(false), false);
    Effect::new(move || {
        path.track();
        slug.track();
        request_animation_frame(reveal_current_link);
    });

    let tenant_links = move |slug: String| TENANT_LINKS.map(|(heading, links)| section(heading, Some(&slug), links));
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
                <Switcher />
                <nav aria-label="Main">
                    <For each=move || slug.get() key=String::clone children=tenant_links />
                    {details.operator.then(|| section("Operator", None, OPERATOR_LINKS))}
                </nav>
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

/// The links are more than a laptop's screen holds.
fn reveal_current_link() {
    if let Ok(Some(link)) = document().query_selector(".sidebar nav [aria-current=page]") {
        let options = web_sys::ScrollIntoViewOptions::new();
        options.set_block(web_sys::ScrollLogicalPosition::Nearest);
        link.scroll_into_view_with_scroll_into_view_options(&options);
    }
}

fn alert_badge(tenant: RwSignal<Option<api::Tenant>>) -> Option<AnyView> {
    let open = tenant.read().as_ref()?.open_alerts;
    (open > 0).then(|| Tone::Bad.badge(format!("{open} open")))
}

fn section(heading: &'static str, slug: Option<&str>, links: &'static [Link]) -> AnyView {
    let (workspaces, LastTenant(tenant)) = (Workspaces::current(), expect_context());
    let link = |&(label, path, icon): &Link| {
        let href = slug.map_or(path.into(), |slug| format!("/t/{slug}{path}"));
        let slug = slug.map(String::from);
        let badge = move || match path {
            "/policy" => workspaces.has_unsaved_work(Some(slug.as_ref()?)).then(|| Tone::Warning.badge("Edited")),
            "/alerts" => alert_badge(tenant),
            _ => None,
        };
        view! {
            <li>
                <A href attr:class="nav-link">
                    {icon.view()}
                    <span class="grow">{label}</span>
                    {badge}
                </A>
            </li>
        }
    };
    view! {
        <div>
            <p class="nav-heading">{heading}</p>
            <ul>{links.iter().map(link).collect_view()}</ul>
        </div>
    }
    .into_any()
}

#[component]
fn SignOutButton() -> impl IntoView {
    let (session, workspaces) = (Session::current(), Workspaces::current());
    let sign_out = move || async move {
        Call::new(SignOut::url()).await?;
        session.set(None);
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
