//! Allowlists, blocklists, and lists that other parts of the policy refer to.

use leptos::prelude::*;
use policy::{List, ListAction, Match, review};

use crate::{
    editor::{Workspace, forms::ListDialog},
    format,
    ui::*,
};

const ENTRIES_SHOWN: usize = 4;

#[component]
pub fn ListsTab() -> impl IntoView {
    let workspace = Workspace::current();
    let actions = move || {
        workspace.if_editable(move || {
            view! {
                <DialogButton label="Add a list" icon=Icon::PLUS>
                    <ListDialog workspace place=None />
                </DialogButton>
            }
        })
    };
    let lists = move || match &workspace.policy().lists[..] {
        [] => {
            empty(Icon::LIST, "No lists", "Let monitors and internal tools skip the rules, or shut out known abusers.")
        }
        lists => view! {
            <ul class="items">
                {lists.iter().enumerate().map(|(place, list)| row(workspace, place, list)).collect_view()}
            </ul>
        }
        .into_any(),
    };
    view! {
        <Card title="Lists" about="Addresses and users to allow or block. Allowing beats blocking." actions flush=true>
            {lists}
        </Card>
    }
    .into_any()
}

fn row(workspace: Workspace, place: usize, list: &List) -> AnyView {
    let action = match list.action {
        ListAction::Allow => Tone::Good.badge("Allow"),
        ListAction::Block => Tone::Bad.badge("Block"),
        ListAction::None => Tone::Neutral.badge("Reference"),
    };
    let first: Vec<_> = list.entries.iter().take(ENTRIES_SHOWN).map(|entry| format!("`{entry}`")).collect();
    let mut words = match list.entries.len() {
        0 => "Nobody yet".into(),
        count if count <= ENTRIES_SHOWN => first.join(", "),
        count => format!("{} and {} more", first.join(", "), format::count((count - ENTRIES_SHOWN) as u64)),
    };
    if list.matches != Match::default() {
        words += &format!(", for {}", review::match_in_words(&list.matches));
    }
    let editable = workspace.is_editable();
    let (verb, icon) = if editable { ("Edit", Icon::DRAFT) } else { ("View", Icon::SEARCH) };
    let delete = format!("Delete {}", list.name);
    let remove = move || workspace.edit(|policy| drop(policy.lists.remove(place)));
    view! {
        <li class="item">
            <div class="item-name">
                {list.name.clone()} {action} {workspace.change_badge(review::Section::List, &list.name)}
            </div>
            <div class="item-text">
                <p>{message(&words)}</p>
                {list.description.clone().map(|description| view! { <p class="muted small">{description}</p> })}
                {workspace.notes(&format!("/lists/{place}"))}
            </div>
            <div class="item-actions">
                {editable
                    .then(|| view! { <Button label=delete look=Look::IconOnly icon=Icon::TRASH on_click=remove /> })}
                <DialogButton label=format!("{verb} {}", list.name) look=Look::IconOnly icon>
                    <ListDialog workspace place=Some(place) />
                </DialogButton>
            </div>
        </li>
    }
    .into_any()
}
