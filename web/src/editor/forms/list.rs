//! The form for one list.

use leptos::prelude::*;
use policy::{List, Match};
use serde_json::json;

use super::{APPLY, Section, conditions::Conditions, part_form};
use crate::{editor::Workspace, ui::*};

/// Edits the list at `place`, or else adds one.
#[component]
pub fn ListDialog(workspace: Workspace, place: Option<usize>) -> impl IntoView {
    let policy = workspace.policy_now();
    let existing = place.map(|place| &policy.lists[place]);
    let title = existing.map_or("New list".into(), |list| format!("List {}", list.name));
    let scoped = existing.is_some_and(|list| list.matches != Match::default());
    let (form, _) =
        part_form::<List>(workspace, place, existing.map_or(json!({ "action": "allow" }), |list| json!(list)));
    let actions =
        options([("allow", "Allow: skip every rule"), ("block", "Block"), ("none", "None: only for reference")]);
    view! {
        <FormDialog form title action=APPLY size=Size::Drawer read_only=!workspace.is_editable_now()>
            <div class="columns">
                <TextField at="/name" label="Name" autofocus=place.is_none() />
                <SelectField at="/action" label="Action" options=actions />
            </div>
            <TextField
                at="/entries"
                label="Entries"
                entry=Entry::Lines
                autofocus=place.is_some()
                placeholder="192.0.2.0/28\nuser:healthcheck"
                hint="One to a line: an address, a network, a range or `user:ID`."
            />
            <TextField
                at="/description"
                label="Description"
                entry=Entry::Paragraph
                placeholder="Who is on this list, and why"
            />
            <Section title="Only for some requests" open=scoped>
                <Conditions form workspace at="/match" />
            </Section>
        </FormDialog>
    }
    .into_any()
}
