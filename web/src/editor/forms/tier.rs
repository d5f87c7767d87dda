//! The form for one tier.

use leptos::prelude::*;
use policy::Tier;
use serde_json::json;

use super::{APPLY, part_form};
use crate::{editor::Workspace, ui::*};

/// Edits a tier, which may be a built-in one that the policy does not list yet, or else adds one.
#[component]
pub fn TierDialog(workspace: Workspace, tier: Option<Tier>) -> impl IntoView {
    let place =
        tier.as_ref().and_then(|tier| workspace.policy_now().tiers.iter().position(|listed| listed.name == tier.name));
    let title = tier.as_ref().map_or("New tier".into(), |tier| format!("Tier {}", tier.name));
    let is_new = tier.is_none();
    let (form, _) = part_form::<Tier>(workspace, place, tier.map_or(json!({ "multiplier": 1 }), |tier| json!(tier)));
    view! {
        <FormDialog form title action=APPLY>
            {is_new
                .then(|| {
                    view! {
                        <TextField
                            at="/name"
                            label="Name"
                            autofocus=true
                            hint="As your app or its tokens name it, such as `pro`."
                        />
                    }
                })}
            <TextField
                at="/multiplier"
                label="Multiplier"
                entry=Entry::Number
                autofocus=!is_new
                hint="Scales every rule that is counted per user or client."
            />
        </FormDialog>
    }
    .into_any()
}
