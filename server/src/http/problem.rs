//! Errors, as RFC 9457 problems.

use super::{Effect, request_id};
use actix_web::{
    HttpResponse, ResponseError,
    http::{
        StatusCode,
        header::{self, HeaderName},
    },
};
use api::ApiProblem;
use limiter::store::StoreError;
use policy::Problem;
use std::{fmt, panic::Location};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    status: StatusCode,
    detail: String,
    errors: Vec<Problem>,
    header: Option<Box<(HeaderName, String)>>,
    /// For the log, never for the caller.
    cause: Option<Box<str>>,
}

impl Error {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into(), errors: Vec::new(), header: None, cause: None }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn unauthorized(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, detail).with_header(header::WWW_AUTHENTICATE, "Bearer")
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, detail)
    }

    /// Takes what is missing, such as "rule `auth`".
    pub fn not_found(what: impl fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("There is no {what}."))
    }

    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn invalid(errors: Vec<Problem>) -> Self {
        let detail = match errors.as_slice() {
            [only] => only.to_string(),
            several => format!("{} things are wrong; `errors` names each.", several.len()),
        };
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail).with_errors(errors)
    }

    pub fn field(pointer: &str, detail: impl Into<String>) -> Self {
        Self::invalid(vec![Problem::new(pointer, detail)])
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail).with_header(header::RETRY_AFTER, 1)
    }

    pub fn without_postgres() -> Self {
        Self::unavailable("Postgres is unavailable. Limiters go on enforcing the rules that they have.")
    }

    #[track_caller]
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "Something went wrong on our side. The log has the cause, under this request's id.",
        )
        .because(cause)
    }

    #[track_caller]
    pub fn because(self, cause: impl fmt::Display) -> Self {
        Self { cause: Some(format!("{cause} (at {})", Location::caller()).into()), ..self }
    }

    pub fn with_errors(self, errors: Vec<Problem>) -> Self {
        Self { errors, ..self }
    }

    pub fn with_header(self, name: HeaderName, value: impl ToString) -> Self {
        Self { header: Some((name, value.to_string()).into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.cause.as_deref().unwrap_or(&self.detail))
    }
}

impl std::error::Error for Error {}

impl ResponseError for Error {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        if let Some(cause) = &self.cause {
            tracing::error!(%cause, "request failed");
        }
        let mut response = HttpResponse::build(self.status);
        if let Some(header) = &self.header {
            response.insert_header((**header).clone());
        }
        let effect = Effect::in_words().filter(|_| self.status.is_server_error());
        response.content_type("application/problem+json").json(ApiProblem {
            title: self.status.canonical_reason().unwrap_or_default().into(),
            status: self.status.as_u16(),
            detail: effect.map_or_else(|| self.detail.clone(), |effect| format!("{} {effect}", self.detail)),
            request_id: request_id().unwrap_or_else(|| format!("{:032x}", rand::random::<u128>())),
            errors: self.errors.clone(),
        })
    }
}

impl From<sqlx::Error> for Error {
    #[track_caller]
    fn from(error: sqlx::Error) -> Self {
        let code = error.as_database_error().and_then(|error| error.code());
        if code.as_deref() == Some("53100") {
            return Self::unavailable("Postgres's disk is full.").because(error);
        }
        // SQLSTATE classes: 08 is the connection, 53 resources, and 57 a shutdown.
        let is_down = matches!(code.as_deref().map(|code| &code[..2]), Some("08" | "53" | "57"))
            || matches!(error, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed);
        if is_down { Self::without_postgres().because(error) } else { Self::internal(error) }
    }
}

impl From<StoreError> for Error {
    #[track_caller]
    fn from(error: StoreError) -> Self {
        if error.is_forbidden() {
            return Self::unavailable("Redis's ACL forbids a command that this call needs.").because(error);
        }
        Self::unavailable("Redis is unavailable, and this call cannot do without it.").because(error)
    }
}

impl From<actix_web::error::BlockingError> for Error {
    #[track_caller]
    fn from(error: actix_web::error::BlockingError) -> Self {
        Self::internal(error)
    }
}
