//! Every page but the policy editor.

mod access {
    pub mod keys;
    pub mod members;
    pub mod roles;
    pub mod secrets;
}
mod account {
    pub mod join;
    pub mod profile;
    pub mod sign_in;
}
mod audit;
mod callers {
    pub mod lookup;
    pub mod override_form;
    pub mod overrides;
}
mod changes {
    pub mod drafts;
    pub mod history;
    pub mod rollout;
}
mod connect;
mod operator {
    pub mod tenants;
    pub mod users;
}
mod settings;
mod traffic;

pub use access::{keys::KeysPage, members::MembersPage, secrets::SecretsPage};
pub use account::{join::JoinPage, profile::AccountPage, sign_in::SignInPage};
pub use audit::{AuditPage, GlobalAuditPage};
pub use callers::{
    lookup::{CallersPage, RequestDetails, caller_facts},
    overrides::OverridesPage,
};
pub use changes::{
    drafts::{DraftPage, DraftsPage},
    history::{HistoryPage, VersionPage},
    rollout::RolloutPage,
};
pub use connect::ConnectPage;
pub use operator::{
    tenants::{HomePage, TenantsPage},
    users::UsersPage,
};
pub use settings::{EndShadowMode, TenantSettingsPage};
pub use traffic::TrafficPage;
