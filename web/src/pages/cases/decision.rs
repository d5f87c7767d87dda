//! What one refusal's id says.

use api::{ExplainedDecision, Role, endpoints::*};
use leptos::prelude::*;
use policy::review;

use super::queue::FileDialog;
use crate::{browser, client::Remote, format, pages::traffic::timeline_link, shell::Tenant, ui::*};

#[component]
pub fn DecisionPage() -> impl IntoView {
    let (tenant, id) = (Tenant::current(), browser::path_parameter("id"));
    let id = move || id.get().unwrap_or_default();
    let explanation = Remote::get(move || ExplainDecision::url(tenant, id()))
        .view(move |decision| explain(tenant, untrack(id), decision));
    view! {
        <Page title="Decision" about=|| "Why one request was refused, under the policy as it was then.">
            {explanation}
        </Page>
    }
    .into_any()
}

fn explain(tenant: Tenant, id: String, decision: ExplainedDecision) -> AnyView {
    let (timeline, version) = (timeline_link(tenant, &decision.subject), decision.version);
    let about = known_facts([
        ("When", Some(format::date_time(decision.at))),
        ("Rule", decision.rule.as_ref().map(|rule| format!("{}: {}", rule.name, review::sentence(rule)))),
        ("Their limit", decision.limit.map(format::count)),
        ("Counted as", Some(decision.subject)),
        ("Address", Some(decision.address)),
        ("User", decision.user),
        ("Tier", Some(decision.tier)),
    ]);
    let next = match decision.case {
        Some(case) => {
            let href = tenant.link(&format!("/false-positives/{case}"));
            view! { <LinkButton label="Open its case" look=Look::Primary href /> }.into_any()
        }
        None if tenant.may(Role::Support) => view! {
            <DialogButton label="File a report" look=Look::Primary>
                <FileDialog tenant decision=id.clone() />
            </DialogButton>
        }
        .into_any(),
        None => ().into_any(),
    };
    view! {
        <Card>
            <Notice tone=Tone::Info>{decision.detail}</Notice>
            {about}
            <div class="row">
                {next} <LinkButton label="The caller's timeline" href=timeline />
                <LinkButton label=format!("Version {version}") href=tenant.link(&format!("/history/{version}")) />
            </div>
        </Card>
    }
    .into_any()
}
