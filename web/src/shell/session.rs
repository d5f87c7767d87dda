//! Who is signed in.

use api::endpoints::*;
use leptos::{ev, prelude::*};

use crate::{
    browser,
    client::{self, Call, Failure, Remote},
    pages::SignInPage,
};

const USER: &str = "user";

#[derive(Clone, Copy)]
pub struct Session(Remote<Option<api::Session>>);

impl Session {
    pub(super) fn provide() {
        let remote = Remote::new(|| {
            client::track_unauthorized();
            async { unless_ended(Call::new(GetSession::url()).await) }
        });
        provide_context(Self(remote));
        // Tabs share the cookie. Each notes whose it is, and the others hear of that and ask again.
        Effect::new(move || {
            if let Some(session) = remote.data.get() {
                let user = session.and_then(|session| session.user);
                browser::save_preference(USER, &user.map(|user| user.id.to_string()).unwrap_or_default());
            }
        });
        window_event_listener(ev::storage, move |event| {
            if event.key().as_deref() == Some(USER) {
                remote.reload();
            }
        });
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

    /// Signs out. A session that has ended already is as good.
    pub async fn end(self) -> Result<(), Failure> {
        unless_ended(Call::new(SignOut::url()).await).map(|_| self.set(None))
    }
}

fn unless_ended<T>(answer: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match answer {
        Err(failure) if failure.status == 401 => Ok(None),
        answer => answer.map(Some),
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
