//! Data that a page reads from the API, with its loading and failed states.

use std::{pin::Pin, time::Duration};

use api::{Endpoint, Url};
use leptos::{prelude::*, task::spawn_local_scoped_with_cancellation};
use serde::de::DeserializeOwned;

use super::{Call, Failure, describe};
use crate::{
    browser,
    ui::{Failed, Loading, Notice, Tone, message},
};

thread_local! {
    static RECOVERED: ArcTrigger = ArcTrigger::new();
}

/// Fetches again whatever on screen has failed to load.
pub fn retry_failed() {
    RECOVERED.with(Notify::notify);
}

pub struct Remote<T: 'static> {
    /// The last good answer, which stays on screen while the next is fetched.
    pub data: RwSignal<Option<T>>,
    progress: Progress,
}

impl<T> Clone for Remote<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Remote<T> {}

impl<T: Clone + PartialEq + Send + Sync> Remote<T> {
    /// Fetches now, and again whenever a signal that `url` reads changes.
    pub fn get<E: Endpoint<Body = (), Answer = T>>(url: impl Fn() -> Url<E> + 'static) -> Self
    where
        T: DeserializeOwned,
    {
        Self::from_call(Box::new(move || Call::new(url())))
    }

    fn from_call(call: Box<dyn Fn() -> Call<T>>) -> Self
    where
        T: DeserializeOwned,
    {
        Self::new(call)
    }

    pub fn new<Fetch: IntoFuture<Output = Result<T, Failure>> + 'static>(fetch: impl Fn() -> Fetch + 'static) -> Self {
        let remote = Self { data: RwSignal::new(None), progress: Progress::new() };
        remote.progress.follow(Box::new(move || {
            let fetching = fetch();
            Box::pin(
                async move { fetching.await.map(|data| remote.set(data)).inspect_err(|failure| remote.fail(failure)) },
            )
        }));
        remote
    }

    /// Redraws only if something changed, so that polling does not disturb the reader.
    pub fn set(self, data: T) {
        self.data.maybe_update(|old| old.replace(data) != *old);
        self.progress.loaded.maybe_update(|loaded| !std::mem::replace(loaded, true));
    }

    /// What is gone, or no longer the user's to see, does not stay on screen.
    fn fail(self, failure: &Failure) {
        if matches!(failure.status, 403 | 404) {
            self.progress.loaded.maybe_update(std::mem::take);
            self.data.maybe_update(|data| data.take().is_some());
        }
    }

    pub fn has_failed(self) -> bool {
        self.progress.failure.read().is_some()
    }

    /// Of the latest fetch.
    pub fn failure(self) -> Option<Failure> {
        self.progress.failure.get()
    }

    pub fn reload(self) {
        self.progress.stale.notify();
    }

    /// Fetches again this long after each answer, while the tab is in view.
    pub fn every(self, pause: Duration) -> Self {
        self.progress.repeat(pause);
        self
    }

    /// Draws the data afresh whenever it changes.
    pub fn view(self, draw: impl Fn(T) -> AnyView + Send + Sync + 'static) -> AnyView {
        self.progress.with_state(Box::new(move || self.data.get().map(&draw)))
    }

    /// Draws once, when the data has arrived, and leaves it to the view to follow it from there.
    pub fn once_loaded(self, draw: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
        let loaded = self.progress.loaded;
        self.progress.with_state(Box::new(move || loaded.get().then(|| untrack(&draw))))
    }
}

type Fetching = Pin<Box<dyn Future<Output = Result<(), Failure>>>>;

/// All that does not depend on the data's type, so that it is compiled once.
#[derive(Clone, Copy)]
struct Progress {
    loaded: RwSignal<bool>,
    failure: RwSignal<Option<Failure>>,
    answered: Trigger,
    stale: Trigger,
}

impl Progress {
    fn new() -> Self {
        Self {
            loaded: RwSignal::new(false),
            failure: RwSignal::new(None),
            answered: Trigger::new(),
            stale: Trigger::new(),
        }
    }

    fn follow(self, fetch: Box<dyn Fn() -> Fetching>) {
        Effect::new(move || {
            self.stale.track();
            let fetching = fetch();
            // A newer fetch cancels this one, so answers cannot overtake each other.
            spawn_local_scoped_with_cancellation(async move {
                let failure = fetching.await.err();
                self.failure.maybe_update(|old| std::mem::replace(old, failure) != *old);
                self.answered.notify();
            });
        });
        Effect::new(move || {
            RECOVERED.with(Track::track);
            if self.failure.read_untracked().is_some() {
                self.stale.notify();
            }
        });
    }

    fn repeat(self, pause: Duration) {
        Effect::new(move |ran: Option<()>| {
            self.answered.track();
            // Until the first answer there is nothing to repeat, and a slow fetch must not be cancelled.
            if ran.is_some() {
                browser::after(pause, move || if document().hidden() { self.answered } else { self.stale }.notify());
            }
        });
    }

    fn with_state(self, content: Box<dyn Fn() -> Option<AnyView> + Send + Sync>) -> AnyView {
        let state = move || match (self.loaded.get(), self.failure.get()) {
            (true, None) => ().into_any(),
            (true, Some(failure)) => {
                let why = message(&describe(&failure));
                view! { <Notice tone=Tone::Warning>"This may be out of date. " {why}</Notice> }.into_any()
            }
            (false, None) => view! { <Loading /> }.into_any(),
            (false, Some(failure)) => view! { <Failed failure on_retry=move || self.stale.notify() /> }.into_any(),
        };
        (state, content).into_any()
    }
}
