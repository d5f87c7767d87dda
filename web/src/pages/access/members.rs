//! A tenant's members, and the invitations that are still open.

use api::{Invitation, Link, Member, Role, endpoints::*};
use leptos::prelude::*;
use serde_json::json;

use super::roles::{RoleField, role_name};
use crate::{
    client::{Call, Paged},
    format,
    shell::Tenant,
    ui::*,
};

pub fn revealed_link(link: Link) -> Option<Revealed> {
    let text = format!(
        "Pass it on by a channel that you trust. It works once, and expires {}.",
        format::relative(link.expires_at)
    );
    Some(Revealed { title: "One-time link", text, secret: link.url })
}

#[component]
pub fn MembersPage() -> impl IntoView {
    let tenant = Tenant::current();
    let members = Paged::get(ListMembers::url(tenant));
    let invitations = tenant.may(Role::Admin).then(|| Paged::get(ListInvitations::url(tenant)));
    let revealed = RwSignal::new(None);
    let actions = move || {
        invitations.map(|invitations| {
            view! {
                <DialogButton label="Invite someone" look=Look::Primary icon=Icon::PLUS>
                    <InviteDialog tenant invitations revealed />
                </DialogButton>
            }
        })
    };
    let table = members.table(
        "Members",
        &["Member", "Role", "Joined", ""],
        move |member| member_row(tenant, members, member),
        || empty(Icon::PEOPLE, "No members yet", "Until someone is invited, only operators can open this tenant."),
    );
    view! {
        <Page title="Members" about=|| "Who can open this tenant, besides Tidegate's operators." actions>
            <Card flush=true>{table}</Card>
            {invitations.map(|invitations| open_invitations(tenant, invitations))}
            <RevealDialog revealed />
        </Page>
    }
    .into_any()
}

fn member_row(tenant: Tenant, members: Paged<Member>, member: Member) -> AnyView {
    let Member { id, email, role, joined_at } = member;
    let changed = move || {
        members.reload();
        tenant.remote.reload();
    };
    let actions = tenant.may(Role::Admin).then(|| {
        let title = format!("Change the role of {email}");
        let dialog = move |title: String| {
            let form = Form::new(json!({ "role": role }), move |body| async move {
                Call::form(SetMemberRole::url(tenant, id), &body).await.map(|_| changed())
            });
            view! {
                <FormDialog form title action="Save">
                    <RoleField roles=Role::FOR_MEMBERS.into() />
                </FormDialog>
            }
        };
        view! {
            <DeleteButton
                action="Remove"
                name=email.clone()
                text="They lose access to this tenant at once."
                call=Call::new(RemoveMember::url(tenant, id))
                on_deleted=changed
            />
            <DialogButton label=title.clone() look=Look::IconOnly icon=Icon::DRAFT>
                {dialog(title.clone())}
            </DialogButton>
        }
    });
    view! {
        <tr>
            <th scope="row">{email}</th>
            <td>{role_name(role)}</td>
            <td>{time(joined_at)}</td>
            <td class="actions">{actions}</td>
        </tr>
    }
    .into_any()
}

fn open_invitations(tenant: Tenant, invitations: Paged<Invitation>) -> AnyView {
    let row = move |invitation: Invitation| {
        let name = format!("the invitation of {}", invitation.email);
        view! {
            <tr>
                <th scope="row">{invitation.email}</th>
                <td>{role_name(invitation.role)}</td>
                <td>{time(invitation.expires_at)}</td>
                <td class="muted">{invitation.created_by}</td>
                <td class="actions">
                    <DeleteButton
                        action="Withdraw"
                        name
                        text="Its link stops working."
                        call=Call::new(WithdrawInvitation::url(tenant, invitation.id))
                        on_deleted=move || invitations.reload()
                    />
                </td>
            </tr>
        }
        .into_any()
    };
    let none = || empty_line("Nobody is waiting to join.");
    let table = invitations.table("Open invitations", &["Email", "Role", "Expires", "Invited by", ""], row, none);
    view! {
        <Card title="Open invitations" flush=true>
            {table}
        </Card>
    }
    .into_any()
}

#[component]
fn InviteDialog(tenant: Tenant, invitations: Paged<Invitation>, revealed: RwSignal<Option<Revealed>>) -> impl IntoView {
    let form = Form::new(json!({ "role": Role::Viewer }), move |body| async move {
        revealed.set(revealed_link(Call::form(Invite::url(tenant), &body).await?));
        invitations.reload();
        Ok(())
    });
    view! {
        <FormDialog form title="Invite someone" action="Create link">
            <TextField
                at="/email"
                label="Email"
                required=true
                autofocus=true
                hint="Tidegate sends no mail: you get a link to pass on."
            />
            <RoleField roles=Role::FOR_MEMBERS.into() />
        </FormDialog>
    }
    .into_any()
}
