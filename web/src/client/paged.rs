//! A collection that is read a page at a time.

use std::time::Duration;

use api::Page;
use leptos::prelude::*;
use serde::de::DeserializeOwned;

use super::{Call, Remote};
use crate::{
    browser,
    ui::{Button, Look, table},
};

pub struct Paged<T: 'static> {
    remote: Remote<Page<T>>,
    /// How many pages the user has asked for.
    pages: RwSignal<usize>,
}

impl<T> Clone for Paged<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Paged<T> {}

impl<T: Clone + PartialEq + DeserializeOwned + Send + Sync> Paged<T> {
    pub fn get(path: String) -> Self {
        Self::following(move || path.clone())
    }

    /// Follows a search field.
    pub fn search(path: String, text: RwSignal<String>) -> Self {
        let text = browser::settled(text);
        Self::following(move || browser::with_query(&path, &[("q", Some(text.read().trim()))]))
    }

    /// Reads again whenever a signal that `path` reads changes.
    pub fn following(path: impl Fn() -> String + 'static) -> Self {
        Self::at(Box::new(path))
    }

    fn at(path: Box<dyn Fn() -> String>) -> Self {
        let pages = RwSignal::new(1);
        // Every page is read again, so that a change to a row far down keeps the reader's place.
        let remote = Remote::new(move || {
            let (path, pages) = (path(), pages.get());
            async move {
                let url = |cursor: Option<&str>| browser::with_query(&path, &[("cursor", cursor)]);
                let mut all: Page<T> = Call::get(url(None)).json().await?;
                for _ in 1..pages {
                    let Some(cursor) = &all.next else { break };
                    let page: Page<T> = Call::get(url(Some(cursor))).json().await?;
                    all.items.extend(page.items);
                    all.next = page.next;
                }
                Ok(all)
            }
        });
        Self { remote, pages }
    }

    pub fn every(self, pause: Duration) -> Self {
        Self { remote: self.remote.every(pause), ..self }
    }

    pub fn reload(self) {
        self.remote.reload();
    }

    /// The names of the items that have been read.
    pub fn names(self, name: fn(&T) -> &str) -> Signal<Vec<String>> {
        Signal::derive(move || {
            self.remote.data.read().iter().flat_map(|page| &page.items).map(name).map(Into::into).collect()
        })
    }

    /// Draws the items or, if there are none, `empty`.
    pub fn view(
        self,
        empty: impl Fn() -> AnyView + Send + Sync + 'static,
        draw: impl Fn(Vec<T>) -> AnyView + Send + Sync + 'static,
    ) -> AnyView {
        self.remote.view(move |page| match page.items.is_empty() {
            true => empty(),
            false => (draw(page.items), page.next.map(|_| more_button(self.pages))).into_any(),
        })
    }

    pub fn table(
        self,
        label: &'static str,
        columns: &'static [&'static str],
        row: impl Fn(T) -> AnyView + Send + Sync + 'static,
        empty: impl Fn() -> AnyView + Send + Sync + 'static,
    ) -> AnyView {
        self.view(empty, move |items| table(label, columns, items.into_iter().map(&row).collect()))
    }
}

fn more_button(pages: RwSignal<usize>) -> AnyView {
    view! {
        <div class="table-more">
            <Button label="Show more" look=Look::Quiet on_click=move || *pages.write() += 1 />
        </div>
    }
    .into_any()
}
