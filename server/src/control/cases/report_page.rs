//! The public page behind a refusal's `report_url`. It needs no script, and shows its visitor
//! nothing that their refusal did not tell them.

use super::{
    decisions,
    store::{self, Filing, Opening},
};
use crate::{
    control::{Control, people::throttle, time},
    http::{Body, Checks, Error, Result, TenantRef},
};
use actix_web::{
    HttpRequest, HttpResponse, ResponseError,
    http::{StatusCode, header},
    web::{self, Data, ServiceConfig},
};
use api::MAX_REPORT_CHARS;
use chrono::{TimeDelta, Utc};
use html_escape::encode_text;
use limiter::{KeyHash, Refusal, response};

const LINK_LIFETIME: TimeDelta = TimeDelta::days(7);
const MAX_FORM_BYTES: usize = 32 << 10;

pub fn routes(config: &mut ServiceConfig) {
    let style = async || HttpResponse::Ok().content_type("text/css").body(include_str!("report_page.css"));
    config.route("/public/style.css", web::get().to(style));
    config.service(web::resource("/public/report/{tenant}/{decision}").get(show).post(submit));
}

struct Link {
    tenant: TenantRef,
    tenant_name: String,
    refusal: Refusal,
    decision: KeyHash,
}

impl Link {
    /// A wrong tenant and a wrong id look the same.
    async fn of(control: &Control, request: &HttpRequest, door: &str) -> Result<Self> {
        throttle::admit(control, request, door).await?;
        let invalid = || Error::new(StatusCode::NOT_FOUND, "This link is not valid. Check that it was copied whole.");
        let slug = request.match_info().query("tenant").replace('\0', "?");
        let found = sqlx::query_as("SELECT id, salt, name FROM tenants WHERE slug = $1")
            .bind(&slug)
            .fetch_optional(&control.db)
            .await?;
        let (id, salt, tenant_name) = found.ok_or_else(invalid)?;
        let tenant = TenantRef { id, slug, salt };
        let (refusal, decision) =
            decisions::open(control, &tenant, request.match_info().query("decision")).ok_or_else(invalid)?;
        if time(refusal.at) + LINK_LIFETIME < Utc::now() {
            return Err(Error::new(
                StatusCode::GONE,
                "This link has expired. If you are refused again, use the link in that answer.",
            ));
        }
        Ok(Self { tenant, tenant_name, refusal, decision })
    }

    fn form(&self, message: &str, problem: Option<&str>) -> String {
        let what = if self.refusal.limited_by.is_some() {
            "refused a request of yours, because a rate limit was reached"
        } else {
            "blocked a request of yours"
        };
        let (name, when, message) = (
            encode_text(&self.tenant_name),
            time(self.refusal.at).format("%-d %B %Y at %H:%M UTC"),
            encode_text(message),
        );
        let problem = problem
            .map(|text| format!(r#"<p class="problem" role="alert">{}</p>"#, encode_text(text)))
            .unwrap_or_default();
        format!(
            r#"<p>On {when}, {name} {what}. If that seems wrong, tell the people who set the limits.</p>
<form method="post">{problem}
<label for="message">What were you doing?</label>
<textarea id="message" name="message" rows="6" maxlength="{MAX_REPORT_CHARS}" required aria-describedby="note">{message}</textarea>
<p id="note" class="note">They will see your words, with the address and account that the request came from. Leave out passwords and keys.</p>
<button type="submit">Send report</button>
</form>"#
        )
    }
}

const ASKING: &str = "Was this a mistake?";
const RECEIVED: &str = "<p>Your report has been passed on. Someone must read it before anything changes, so the limit still applies for now.</p>";

async fn show(control: Data<Control>, request: HttpRequest) -> HttpResponse {
    let shown = async {
        let link = Link::of(&control, &request, "/report-form").await?;
        Ok(match store::case_of(&control.db, link.decision).await? {
            Some(_) => page(StatusCode::OK, "Already reported", RECEIVED),
            None => page(StatusCode::OK, ASKING, &link.form("", None)),
        })
    };
    shown.await.unwrap_or_else(failure)
}

async fn submit(control: Data<Control>, request: HttpRequest, body: Body) -> HttpResponse {
    let submitted = async {
        let link = Link::of(&control, &request, "/report").await?;
        let form = body.bytes(MAX_FORM_BYTES).await?;
        let message = url::form_urlencoded::parse(&form)
            .find(|(name, _)| name == "message")
            .map(|(_, text)| text.replace("\r\n", "\n"))
            .unwrap_or_default();
        let mut checks = Checks::default();
        let message = checks.text("", &message, MAX_REPORT_CHARS);
        if checks.finish().is_err() {
            let problem =
                format!("Please say what you were doing, in plain text of up to {MAX_REPORT_CHARS} characters.");
            return Ok(page(StatusCode::UNPROCESSABLE_ENTITY, ASKING, &link.form(&message, Some(&problem))));
        }
        let mut tx = control.db.begin().await?;
        store::file(
            &mut tx,
            link.tenant.id,
            &Opening::from(&link.refusal),
            Filing { decision: Some(link.decision), filed_by: None, message: &message },
        )
        .await?;
        tx.commit().await?;
        Ok(page(StatusCode::OK, "Thank you", RECEIVED))
    };
    submitted.await.unwrap_or_else(failure)
}

fn failure(error: Error) -> HttpResponse {
    // This also logs the cause, if there is one.
    let as_problem = error.error_response();
    let (title, detail) = match as_problem.status() {
        StatusCode::CONFLICT => ("Already reported", error.to_string()),
        status if status.is_server_error() => {
            ("Sorry", "Reports cannot be taken just now. Please try again in a few minutes.".into())
        }
        _ => ("Sorry", error.to_string()),
    };
    let mut response = page(as_problem.status(), title, &format!("<p>{}</p>", encode_text(&detail)));
    as_problem
        .headers()
        .get(header::RETRY_AFTER)
        .map(|wait| response.headers_mut().insert(header::RETRY_AFTER, wait.clone()));
    response
}

fn page(status: StatusCode, title: &str, content: &str) -> HttpResponse {
    let style = maud::html! { link rel="stylesheet" href="/public/style.css"; };
    let page = response::page(title, style, maud::PreEscaped(content.into()));
    HttpResponse::build(status).content_type("text/html; charset=utf-8").body(page)
}
