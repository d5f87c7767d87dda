//! API keys.

use api::{CreatedKey, Key, Role, endpoints::*};
use leptos::prelude::*;
use serde_json::json;

use super::roles::{RoleField, role_name};
use crate::{
    client::{Call, Paged},
    format,
    shell::Tenant,
    ui::*,
};

#[component]
pub fn KeysPage() -> impl IntoView {
    let tenant = Tenant::current();
    let keys = Paged::get(ListKeys::url(tenant));
    let revealed = RwSignal::new(None);
    let changed = move || {
        keys.reload();
        tenant.remote.reload();
    };
    let created = move |key: CreatedKey| {
        let text = "Copy it now. Only its hash is stored, so it cannot be shown again.".into();
        revealed.set(Some(Revealed { title: "Your new key", text, secret: key.key }));
        changed();
    };
    let actions = move || {
        tenant.may(Role::Admin).then(|| {
            view! {
                <DialogButton label="Create a key" look=Look::Primary icon=Icon::PLUS>
                    <KeyDialog tenant on_created=created />
                </DialogButton>
            }
        })
    };
    let table = keys.table(
        "Keys",
        &["Name", "Key", "Role", "Last used", "Expires", "Created by", ""],
        move |key| row(tenant, key, changed.into()),
        || empty(Icon::KEY, "No keys yet", "Your app needs one with the role Check to ask for decisions."),
    );
    view! {
        <Page title="Keys" about=|| "For apps that ask the limiter, and for scripts that call the REST API." actions>
            <Card flush=true>{table}</Card>
            <RevealDialog revealed />
        </Page>
    }
    .into_any()
}

#[component]
fn KeyDialog(tenant: Tenant, #[prop(into)] on_created: Callback<(CreatedKey,)>) -> impl IntoView {
    let form = Form::new(json!({ "role": Role::Check }), move |body| async move {
        on_created.run((Call::form(CreateKey::url(tenant), &body).await?,));
        Ok(())
    });
    view! {
        <FormDialog form title="Create a key" action="Create">
            <TextField at="/name" label="Name" required=true autofocus=true placeholder="What will use it" />
            <RoleField roles=[Role::Check].into_iter().chain(Role::FOR_MEMBERS.into_iter().rev()).collect() />
            <ExpiryField choices=&[7 * 24, 30 * 24, 90 * 24, 365 * 24] never=true />
        </FormDialog>
    }
    .into_any()
}

fn row(tenant: Tenant, key: Key, on_deleted: Callback<()>) -> AnyView {
    let state = match (key.revoked_at, key.expires_at) {
        (Some(_), _) => Some(Tone::Neutral.badge("Revoked")),
        (_, Some(end)) if end <= format::now() => Some(Tone::Bad.badge("Expired")),
        _ => key.expires_soon.then(|| Tone::Warning.badge("Expires soon")),
    };
    let revoke = (tenant.may(Role::Admin) && key.revoked_at.is_none()).then(|| {
        let call = Call::new(RevokeKey::url(tenant, key.id));
        let text = "Whatever uses this key is refused within a second. This cannot be undone.";
        view! { <DeleteButton action="Revoke" name=key.name.clone() text call on_deleted /> }
    });
    view! {
        <tr class:muted=key.revoked_at.is_some()>
            <th scope="row">{key.name} " " {state}</th>
            <td>
                <code class="nowrap">{key.prefix} "…"</code>
            </td>
            <td>{role_name(key.role)}</td>
            <td>{time_or(key.last_used_at, "Never")}</td>
            <td>{time_or(key.expires_at, "Never")}</td>
            <td class="muted">{key.created_by}</td>
            <td class="actions">{revoke}</td>
        </tr>
    }
    .into_any()
}
