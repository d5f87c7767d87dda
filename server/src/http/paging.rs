//! Collections, a page at a time. A cursor is the key of the last item seen, so pages stay right
//! while items come and go.

use super::{Error, Query, Result, input::from_request};
use actix_web::{HttpRequest, web::Json};
use api::{Page, PageQuery, SearchQuery};

const DEFAULT_LIMIT: u16 = 100;
const MAX_LIMIT: u16 = 1_000;

pub struct Paging {
    pub cursor: Option<String>,
    limit: u16,
}

from_request!(Paging, |request, _| Self::parse(request));

impl Paging {
    fn parse(request: &HttpRequest) -> Result<Self> {
        let Query(PageQuery { cursor, limit }) = Query::parse(request)?;
        match limit.unwrap_or(DEFAULT_LIMIT) {
            limit @ 1..=MAX_LIMIT => Ok(Self { cursor: cursor.filter(|cursor| !cursor.is_empty()), limit }),
            _ => Err(Error::bad_request(format!("The query's `limit` must be from 1 to {MAX_LIMIT}."))),
        }
    }

    /// The cursor of a collection whose keys are numbers.
    pub fn number(&self) -> Result<Option<i64>> {
        self.cursor
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|_| Error::bad_request("The query's `cursor` is not one that this call gave out."))
    }

    /// How many rows to ask for: one more than a page, to learn whether another follows.
    pub fn rows(&self) -> i64 {
        i64::from(self.limit) + 1
    }

    pub fn page<T, K: ToString>(&self, mut items: Vec<T>, key: impl Fn(&T) -> K) -> Json<Page<T>> {
        let more = items.len() > usize::from(self.limit);
        items.truncate(self.limit.into());
        Json(Page { next: items.last().filter(|_| more).map(|last| key(last).to_string()), items })
    }

    /// Pages a collection that is already in memory, by position.
    pub fn slice<T>(&self, items: impl IntoIterator<Item = T>) -> Result<Json<Page<T>>> {
        let start = usize::try_from(self.number()?.unwrap_or(0)).unwrap_or(0);
        let items = items.into_iter().skip(start).take(self.rows() as usize).collect();
        Ok(self.page(items, |_| start + usize::from(self.limit)))
    }
}

/// The `q` of a search, as a pattern for `ILIKE` in which the caller's text is only text.
pub struct Search(pub Option<String>);

from_request!(Search, |request, _| Query::parse(request).map(|Query(SearchQuery { q })| Self::of(q)));

impl Search {
    fn of(text: Option<String>) -> Self {
        let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
        Self(text.map(|text| format!("%{}%", text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"))))
    }
}
