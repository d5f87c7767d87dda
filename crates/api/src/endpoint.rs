//! What server and clients know of a call, and the macro that declares one.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use std::marker::PhantomData;

/// What every endpoint's path is under.
pub const PATH_PREFIX: &str = "/api/v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    Get,
    Post,
    Put,
    Patch,
    Delete,
}

impl Method {
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Put => "PUT",
            Self::Patch => "PATCH",
            Self::Delete => "DELETE",
        }
    }
}

/// One call of the REST API. Each also has a function `url`, which takes its path's parameters and gives a [`Url`].
pub trait Endpoint: 'static {
    const METHOD: Method;
    /// Under [`PATH_PREFIX`], as in `/tenants/{tenant}/keys/{id}`.
    const PATH: &'static str;
    /// Of a success. A change that is not in force yet is a 202 instead.
    const STATUS: u16;
    /// `()` if there is none, and `String` for a file.
    type Body;
    /// `()` if there is none, and `String` for CSV.
    type Answer;
}

/// An endpoint that reads a `Query` from its query string. It may read several.
pub trait TakesQuery<Query>: Endpoint {}

/// An endpoint's path and query string, filled in.
///
/// ```
/// use tidegate_api::{PublishQuery, endpoints::RollBack};
///
/// let url = RollBack::url("shop", 7).query(&PublishQuery { comment: Some("Too tight".into()) });
/// assert_eq!(String::from(url), "/api/v1/tenants/shop/versions/7/rollback?comment=Too+tight");
/// ```
pub struct Url<E> {
    text: String,
    endpoint: PhantomData<fn() -> E>,
}

impl<E> Url<E> {
    pub(crate) fn new(path: &str) -> Self {
        Self { text: [PATH_PREFIX, path].concat(), endpoint: PhantomData }
    }

    /// Adds those of the query's fields that have a value.
    pub fn query<Query: Serialize>(mut self, query: &Query) -> Self
    where
        E: TakesQuery<Query>,
    {
        append_query(&mut self.text, query);
        self
    }
}

impl<E> Clone for Url<E> {
    fn clone(&self) -> Self {
        Self { text: self.text.clone(), endpoint: PhantomData }
    }
}

impl<E> From<Url<E>> for String {
    fn from(url: Url<E>) -> Self {
        url.text
    }
}

/// Apart from [`Url`], so that it is not compiled again for each endpoint.
fn append_query(url: &mut String, query: &impl Serialize) {
    let pairs = serde_urlencoded::to_string(query).expect("a query's fields are plain values");
    if !pairs.is_empty() {
        url.push(if url.contains('?') { '&' } else { '?' });
        url.push_str(&pairs);
    }
}

/// A parameter as one segment of a path, whatever it holds.
pub(crate) fn path_segment(parameter: impl ToString) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(&parameter.to_string(), RESERVED).to_string()
}

/// Declares the endpoints of one area. In each, only the first line and `answer` are required.
///
/// ```text
/// endpoints! {
///     tag "Rules";
///
///     /// The operation's summary
///     ///
///     /// Its description.
///     PutRule(tenant: String, name: String) {
///         put "/tenants/{tenant}/rules/{name}";
///         security ();                                // needs no credentials
///         query PublishQuery, PlaceQuery;
///         header "If-Match";
///         body Rule as "application/json" or "application/yaml";
///         answer 200 Published;                       // JSON, unless `as` says otherwise
///     }
/// }
/// ```
macro_rules! endpoints {
    (
        tag $tag:literal;
        $(
            $(#[doc = $doc:tt])+
            $name:ident($($parameter:ident: $kind:ty),*) {
                $method:ident $path:literal;
                $(security $security:tt;)?
                $(query $($query:ident),+;)?
                $(header $header:literal;)?
                $(body $body:ty $(as $body_format:literal $(or $other_body_format:literal)?)?;)?
                answer $status:tt $($answer:ty $(as $format:literal $(or $other_format:literal)?)?)?;
            }
        )+
    ) => {
        $(
            $(#[doc = $doc])+
            pub enum $name {}

            impl $name {
                pub fn url($($parameter: impl Into<$kind>),*) -> crate::Url<Self> {
                    // `format!` refuses to compile unless the parameters are exactly the path's.
                    crate::Url::new(&format!($path, $($parameter = crate::endpoint::path_segment($parameter.into())),*))
                }
            }

            impl crate::Endpoint for $name {
                const METHOD: crate::Method = endpoints!(@method $method);
                const PATH: &'static str = $path;
                const STATUS: u16 = $status;
                type Body = endpoints!(@or_unit $($body)?);
                type Answer = endpoints!(@or_unit $($answer)?);
            }

            $($(impl crate::TakesQuery<$query> for $name {})+)?
        )+

        /// utoipa describes only functions, so each endpoint gets an empty one.
        #[cfg(feature = "openapi")]
        #[allow(dead_code, non_snake_case)]
        pub(super) mod openapi {
            use super::*;

            $(
                $(#[doc = $doc])+
                #[utoipa::path(
                    $method,
                    path = $path,
                    context_path = crate::PATH_PREFIX,
                    operation_id = crate::openapi::snake_case(stringify!($name)),
                    tag = $tag,
                    $(security($security),)?
                    params($($($query,)+)? $(($header = Option<String>, Header))?),
                    $(request_body(content(($body $(= $body_format)?) $($(, ($body = $other_body_format))?)?)),)?
                    responses((
                        status = $status
                        $(, content(($answer $(= $format)?) $($(, ($answer = $other_format))?)?))?
                    )),
                )]
                fn $name() {}
            )+

            #[derive(utoipa::OpenApi)]
            #[openapi(paths($($name),+))]
            struct Document;

            pub fn document() -> utoipa::openapi::OpenApi {
                <Document as utoipa::OpenApi>::openapi()
            }
        }
    };
    (@method get) => { crate::Method::Get };
    (@method post) => { crate::Method::Post };
    (@method put) => { crate::Method::Put };
    (@method patch) => { crate::Method::Patch };
    (@method delete) => { crate::Method::Delete };
    (@or_unit) => { () };
    (@or_unit $type:ty) => { $type };
}

#[cfg(test)]
mod tests {
    use crate::{Dimension, GroupQuery, PageQuery, SearchQuery, StatsQuery, endpoints::*};

    #[test]
    fn a_parameter_stays_within_its_segment() {
        let url = GetOverride::url("shop", "a/b?c=%é d-e.f_g");
        assert_eq!(String::from(url), "/api/v1/tenants/shop/overrides/a%2Fb%3Fc%3D%25%C3%A9%20d-e.f_g");
    }

    #[test]
    fn queries_are_joined() {
        let from = "2027-01-31T09:00:00Z".parse().ok();
        let traffic = StatsQuery { from, route: Some("/a?b&c".into()), ..Default::default() };
        let url = GetSeries::url("shop").query(&traffic).query(&GroupQuery { by: Some(Dimension::Tier) });
        let query = "from=2027-01-31T09%3A00%3A00Z&route=%2Fa%3Fb%26c&by=tier";
        assert_eq!(String::from(url), format!("/api/v1/tenants/shop/stats/series?{query}"));
    }

    #[test]
    fn an_empty_query_adds_nothing() {
        let url = ListUsers::url().query(&PageQuery::default()).query(&SearchQuery::default());
        assert_eq!(String::from(url), "/api/v1/users");
    }
}
