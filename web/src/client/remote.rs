//! Data that a page reads from the API, with its loading and failed states.

use std::time::Duration;

use leptos::{prelude::*, task::spawn_local_scoped_with_cancellation};
use serde::de::DeserializeOwned;

use super::{Call, Failure, describe};
use crate::{
    browser,
    ui::{Failed, Loading, Notice, Tone},
};

pub struct Remote<T: 'static> {
    /// The last good answer, which stays on screen while the next is fetched.
    pub data: RwSignal<Option<T>>,
    failure: RwSignal<Option<Failure>>,
    answered: Trigger,
    stale: Trigger,
}

impl<T> Clone for Remote<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Remote<T> {}

impl<T: Clone + PartialEq + Send + Sync> Remote<T> {
    /// Fetches now, and again whenever a signal that `path` reads changes.
    pub fn get(path: impl Fn() -> String + 'static) -> Self
    where
        T: DeserializeOwned,
    {
        Self::new(move || Call::get(path()).json())
    }

    pub fn new<Fetch: Future<Output = Result<T, Failure>> + 'static>(fetch: impl Fn() -> Fetch + 'static) -> Self {
        let remote = Self {
            data: RwSignal::new(None),
            failure: RwSignal::new(None),
            answered: Trigger::new(),
            stale: Trigger::new(),
        };
        Effect::new(move || {
            remote.stale.track();
            let fetching = fetch();
            // A newer fetch cancels this one, so answers cannot overtake each other.
            spawn_local_scoped_with_cancellation(async move { remote.receive(fetching.await) });
        });
        remote
    }

    fn receive(self, answer: Result<T, Failure>) {
        let failure = answer.map(|data| self.set(data)).err();
        self.failure.maybe_update(|old| std::mem::replace(old, failure) != *old);
        self.answered.notify();
    }

    /// Redraws only if something changed, so that polling does not disturb the reader.
    pub fn set(self, data: T) {
        self.data.maybe_update(|old| old.replace(data) != *old);
    }

    pub fn reload(self) {
        self.stale.notify();
    }

    /// Fetches again this long after each answer, while the tab is in view.
    pub fn every(self, pause: Duration) -> Self {
        Effect::new(move || {
            self.answered.track();
            browser::after(pause, move || if document().hidden() { self.answered.notify() } else { self.reload() });
        });
        self
    }

    /// Draws the data afresh whenever it changes.
    pub fn view(self, draw: impl Fn(T) -> AnyView + Send + Sync + 'static) -> AnyView {
        states(self.failure, self.stale, self.is_loaded(), (move || self.data.get().map(&draw)).into_any())
    }

    /// Draws once, when the data has arrived, and leaves it to the view to follow it from there.
    pub fn once_loaded(self, draw: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
        let loaded = self.is_loaded();
        states(self.failure, self.stale, loaded, (move || loaded.get().then(|| untrack(&draw))).into_any())
    }

    fn is_loaded(self) -> Memo<bool> {
        Memo::new(move |_| self.data.read().is_some())
    }
}

fn states(failure: RwSignal<Option<Failure>>, stale: Trigger, loaded: Memo<bool>, content: AnyView) -> AnyView {
    let state = move || match (loaded.get(), failure.get()) {
        (true, None) => ().into_any(),
        (true, Some(failure)) => {
            view! { <Notice tone=Tone::Warning>"This may be out of date. " {describe(&failure)}</Notice> }.into_any()
        }
        (false, None) => view! { <Loading /> }.into_any(),
        (false, Some(failure)) => view! { <Failed failure on_retry=move || stale.notify() /> }.into_any(),
    };
    (state, content).into_any()
}
