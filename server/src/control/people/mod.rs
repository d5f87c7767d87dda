//! People: their accounts, sessions and memberships.

mod browsers;
mod links;
mod members;
mod passwords;
pub mod sessions;
pub mod sso;
pub mod throttle;
pub mod users;

pub(super) use links::void_links_by;

use utoipa_actix_web::service_config::ServiceConfig;

pub(super) fn routes(config: &mut ServiceConfig) {
    for part in [members::routes, users::routes, sessions::routes, links::routes, sso::routes] {
        part(config);
    }
}
