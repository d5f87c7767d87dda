//! Who is signed in.

use api::endpoints::*;
use leptos::prelude::*;

use crate::{
    client::{self, Call, Remote},
    pages::SignInPage,
};

#[derive(Clone, Copy)]
pub struct Session(Remote<Option<api::Session>>);

impl Session {
    pub(super) fn provide() {
        provide_context(Self(Remote::new(|| {
            client::track_unauthorized();
            async {
                match Call::new(GetSession::url()).await {
                    Err(failure) if failure.status == 401 => Ok(None),
                    answer => answer.map(Some),
                }
            }
        })));
    }

    pub fn current() -> Self {
        expect_context()
    }

    pub fn get(self) -> Option<api::Session> {
        self.0.data.get().flatten()
    }

    /// The session of a page inside the shell, which is drawn again for each new user.
    pub fn details() -> api::Session {
        expect_context()
    }

    pub fn set(self, session: Option<api::Session>) {
        self.0.set(session);
    }
}

/// Shows its children to a user, and the sign-in form to anyone else. The URL stays as it is, so
/// that signing in leads to the page that was asked for.
#[component]
pub fn SignedIn(children: ChildrenFn) -> impl IntoView {
    let session = Session::current();
    let children = StoredValue::new(children);
    session.0.once_loaded(move || {
        view! {
            <Show when=move || session.get().is_none()>
                <SignInPage />
            </Show>
            <For each=move || session.get() key=|details| (details.name.clone(), details.operator) let:details>
                {
                    provide_context(details);
                    children.read_value()()
                }
            </For>
        }
        .into_any()
    })
}
