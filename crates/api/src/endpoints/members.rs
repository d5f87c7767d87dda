//! A tenant's members and invitations.

use crate::{Invitation, Link, Member, MemberRole, NewInvitation, Page, PageQuery};

endpoints! {
    tag "Members";

    /// List members
    ListMembers(tenant: String) {
        get "/tenants/{tenant}/members";
        query PageQuery;
        answer 200 Page<Member>;
    }

    /// Change a member's role
    SetMemberRole(tenant: String, id: i64) {
        put "/tenants/{tenant}/members/{id}";
        body MemberRole;
        answer 200 Member;
    }

    /// Remove a member
    ///
    /// Their open invitations are withdrawn. Keys that they made keep working; `GET /keys?made_by=` lists them.
    RemoveMember(tenant: String, id: i64) {
        delete "/tenants/{tenant}/members/{id}";
        answer 204;
    }

    /// List open invitations
    ListInvitations(tenant: String) {
        get "/tenants/{tenant}/invitations";
        query PageQuery;
        answer 200 Page<Invitation>;
    }

    /// Invite someone
    ///
    /// The answer is a one-time link to pass on. It lasts seven days, and replaces any earlier one for that address.
    Invite(tenant: String) {
        post "/tenants/{tenant}/invitations";
        body NewInvitation;
        answer 201 Link;
    }

    /// Withdraw an invitation
    WithdrawInvitation(tenant: String, id: i64) {
        delete "/tenants/{tenant}/invitations/{id}";
        answer 204;
    }
}
