//! What a policy without rules offers in their place.

use leptos::prelude::*;
use policy::{
    review,
    templates::{self, Template},
};

use crate::{
    editor::{Workspace, sentence},
    format,
    ui::*,
};

/// The children are the other way to begin.
#[component]
pub fn Templates(workspace: Workspace, children: Children) -> impl IntoView {
    let cards = workspace.if_editable(move || {
        let cards = templates::ALL.iter().map(|template| card(workspace, template)).collect_view();
        view! { <div class="templates">{cards}</div> }
    });
    let text = if workspace.may_edit {
        "Every request is allowed. Start from a template below, or write your own. Nothing takes effect until you publish."
    } else {
        "Every request is allowed until an editor adds one."
    };
    view! {
        <Card flush=true>
            <Empty icon=Icon::SLIDERS title="No rules yet" text>
                {children()}
            </Empty>
        </Card>
        {cards}
    }
    .into_any()
}

fn card(workspace: Workspace, template: &'static Template) -> AnyView {
    let line = |name: &str, words: AnyView| {
        view! {
            <li>
                <span class="muted">{name.to_owned()}</span>
                <p>{words}</p>
            </li>
        }
    };
    let policy = template.policy();
    let logins = policy
        .logins
        .iter()
        .map(|login| line(&login.name, format::capitalized(&review::login_in_words(login)).into_any()));
    let rules = policy.rules.iter().map(|rule| line(&rule.name, sentence(&policy, rule))).chain(logins).collect_view();
    // What the policy already says outside its rules is kept.
    let start = move || {
        let template = template.policy();
        workspace.edit(|policy| {
            let tiers: Vec<_> =
                template.tiers.into_iter().filter(|new| policy.tiers.iter().all(|own| own.name != new.name)).collect();
            let lists: Vec<_> =
                template.lists.into_iter().filter(|new| policy.lists.iter().all(|own| own.name != new.name)).collect();
            let logins: Vec<_> = template.logins.into_iter().filter(|new| policy.login(&new.name).is_none()).collect();
            policy.logins.extend(logins);
            policy.tiers.extend(tiers);
            policy.lists.extend(lists);
            policy.rules = template.rules;
        });
    };
    view! {
        <section class="card template">
            <h2>{template.title}</h2>
            <p class="muted small">{template.summary}</p>
            <ul class="small">{rules}</ul>
            <Button label=format!("Use “{}”", template.title) on_click=start />
        </section>
    }
    .into_any()
}
