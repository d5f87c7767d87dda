//! The OpenAPI document that the endpoints make.

use crate::endpoints::AREAS;
use utoipa::openapi::OpenApi;

/// Every operation, and the schemas that they refer to. The server adds what all operations have in common.
pub fn specification() -> OpenApi {
    AREAS.iter().fold(OpenApi::default(), |whole, area| whole.merge_from(area()))
}

/// An operation's id, from its endpoint's name.
pub(crate) fn snake_case(name: &str) -> String {
    let mut id = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !id.is_empty() {
            id.push('_');
        }
        id.push(letter.to_ascii_lowercase());
    }
    id
}
