//! The guard on unsaved work. Working copies outlive the editor's page, so leaving it, switching
//! tenant or signing in again loses nothing, and the browser asks before the tab is closed.

use api::Role;
use leptos::{ev, prelude::*};

use super::Workspace;
use crate::shell::Tenant;

#[derive(Clone, Copy)]
pub struct Workspaces {
    owner: StoredValue<Owner>,
    /// Whose work it is.
    user: StoredValue<String>,
    /// By tenant.
    open: RwSignal<Vec<(String, Workspace)>>,
}

impl Workspaces {
    pub fn provide() {
        let workspaces =
            Self { owner: StoredValue::new(Owner::new()), user: StoredValue::default(), open: RwSignal::default() };
        provide_context(workspaces);
        window_event_listener(ev::beforeunload, move |event| {
            if untrack(|| workspaces.has_unsaved_work(None)) {
                event.prevent_default();
            }
        });
    }

    pub fn current() -> Self {
        expect_context()
    }

    /// In one tenant, or in any.
    pub fn has_unsaved_work(self, tenant: Option<&str>) -> bool {
        self.open
            .read()
            .iter()
            .any(|(slug, workspace)| tenant.is_none_or(|tenant| tenant == slug) && workspace.has_unsaved_work())
    }

    /// Whoever signs in after a session has expired must not find, and publish, another's work.
    pub fn switch_user(self, user: String) {
        if std::mem::replace(&mut *self.user.write_value(), user.clone()) != user {
            self.clear();
        }
    }

    pub fn clear(self) {
        self.open.write().clear();
    }
}

impl Workspace {
    /// The current tenant's.
    pub fn current() -> Self {
        let (workspaces, tenant) = (Workspaces::current(), Tenant::current());
        let (slug, may_edit) = (tenant.slug(), tenant.may(Role::Editor));
        let existing = workspaces
            .open
            .read_untracked()
            .iter()
            .find(|open| open.0 == slug && open.1.may_edit == may_edit)
            .map(|open| open.1);
        existing.unwrap_or_else(|| {
            let workspace = workspaces.owner.get_value().with(|| Self::new(may_edit));
            workspaces.open.write().push((slug, workspace));
            workspace
        })
    }
}
