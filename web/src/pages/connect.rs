//! From a new tenant to its first decision, in three steps.

use std::time::Duration;

use api::{CreatedKey, NewKey, Role, Summary};
use leptos::prelude::*;
use serde_json::json;

use crate::{
    client::{Call, Remote},
    format,
    shell::{Session, Tenant},
    ui::*,
};

const REFRESH: Duration = Duration::from_secs(2);

/// Each language's call, with `{url}` and `{key}` to fill in.
const CALLS: [(&str, &str); 3] = [
    ("curl", include_str!("../../snippets/curl.txt")),
    ("JavaScript", include_str!("../../snippets/javascript.txt")),
    ("Python", include_str!("../../snippets/python.txt")),
];

#[component]
pub fn ConnectPage() -> impl IntoView {
    let tenant = Tenant::current();
    let url = format!("{}/v1/tenants/{}/check", Session::details().limiter_url.trim_end_matches('/'), tenant.slug());
    let key = RwSignal::new(None::<String>);
    let language = RwSignal::new(CALLS[0].0);
    let call = Signal::derive(move || {
        let call = CALLS.iter().find(|(name, _)| *name == language.get()).map_or("", |(_, call)| call.trim_end());
        call.replace("{url}", &url).replace("{key}", key.read().as_deref().unwrap_or("YOUR_KEY"))
    });
    let languages = move || {
        view! {
            <Segments
                label="Language"
                options=CALLS.map(|(name, _)| name).into()
                selected=language
                on_select=move |name| language.set(name)
            />
        }
    };
    view! {
        <Page
            title="Connect your app"
            about=|| "Before your app serves a request, it asks Tidegate, and relays any refusal."
        >
            <Card title="1. Get a key" about="A key with the role Check can ask for decisions, and nothing else.">
                <KeyStep tenant key />
            </Card>
            <Card
                title="2. Ask about each request"
                about="200 means go ahead. Any other answer is fit to send to the end user as it is."
                actions=languages
            >
                <Snippet label="The call" text=call />
            </Card>
            <Card title="3. Watch it arrive">
                <Arrivals tenant />
            </Card>
        </Page>
    }
    .into_any()
}

#[component]
fn KeyStep(tenant: Tenant, key: RwSignal<Option<String>>) -> impl IntoView {
    let new_key = json!(NewKey { name: "app".into(), role: Role::Check, expires_at: None });
    let form = Form::new(new_key, move |body| async move {
        key.set(Some(Call::post(tenant.api("/keys"), &body).json::<CreatedKey>().await?.key));
        Ok(())
    });
    move || match key.get() {
        Some(key) => view! {
            <Snippet label="Your new key" text=key />
            <p class="muted small">"It is filled in below. Copy it now, because it cannot be shown again."</p>
        }
        .into_any(),
        None if tenant.may(Role::Admin) => view! { <InlineForm form action="Create a check key" /> }.into_any(),
        None => view! { <p>"Ask one of this tenant's admins for one."</p> }.into_any(),
    }
}

#[component]
fn Arrivals(tenant: Tenant) -> impl IntoView {
    Remote::<Summary>::get(move || tenant.api("/stats/summary")).every(REFRESH).view(move |summary| match summary.counts.requests {
        0 => view! { <Notice tone=Tone::Neutral>"Waiting for the first request. It will show here within seconds."</Notice> }.into_any(),
        requests => view! {
            <Notice tone=Tone::Good>
                <strong>"Connected. "</strong>
                {format::counted(requests as usize, "request")}
                " in the last hour. "
                <a href=tenant.link("")>"See the traffic"</a>
                " or "
                <a href=tenant.link("/policy")>"tune the policy"</a>
                "."
            </Notice>
        }
        .into_any(),
    })
}
