//! A collection that is read a page at a time.

use std::time::Duration;

use api::{Endpoint, Page, PageQuery, SearchQuery, TakesQuery, Url};
use leptos::prelude::*;
use serde::de::DeserializeOwned;

use super::{Call, Remote};
use crate::{
    browser,
    ui::{Button, Look, table},
};

/// An endpoint that lists `T`s.
pub trait Lists<T>: Endpoint<Body = (), Answer = Page<T>> + TakesQuery<PageQuery> {}

impl<T, E: Endpoint<Body = (), Answer = Page<T>> + TakesQuery<PageQuery>> Lists<T> for E {}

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
    pub fn get<E: Lists<T>>(url: Url<E>) -> Self {
        Self::following(move || url.clone())
    }

    /// Follows a search field.
    pub fn search<E: Lists<T> + TakesQuery<SearchQuery>>(url: Url<E>, text: RwSignal<String>) -> Self {
        let text = browser::search_term(text);
        Self::following(move || url.clone().query(&SearchQuery { q: text.get() }))
    }

    /// Reads again whenever a signal that `url` reads changes.
    pub fn following<E: Lists<T>>(url: impl Fn() -> Url<E> + 'static) -> Self {
        Self::from_url(Box::new(url))
    }

    fn from_url<E: Lists<T>>(url: Box<dyn Fn() -> Url<E>>) -> Self {
        let pages = RwSignal::new(1);
        // Every page is read again, so that a change to a row far down keeps the reader's place.
        let remote = Remote::new(move || {
            let (url, pages) = (url(), pages.get());
            async move {
                let page_at = |cursor| Call::new(url.clone().query(&PageQuery { cursor, limit: None }));
                let mut all = page_at(None).await?;
                for _ in 1..pages {
                    let Some(cursor) = all.next else { break };
                    let page = page_at(Some(cursor)).await?;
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
