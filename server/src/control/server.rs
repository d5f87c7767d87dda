//! The control plane's port: the REST API, its specification, and the dashboard.

use super::{
    BRIEF, Control, LENGTHY, alerts, audit, callers, cases, counters, health, keys, lists, logins, overrides, people,
    policies, secrets, tenants, traffic, tuning,
};
use crate::http::{self, Connections, Error, Operator, Result};
use actix_web::{
    App, HttpRequest, HttpResponse, HttpServer,
    body::MessageBody,
    dev::{Server, ServiceRequest, ServiceResponse},
    http::{StatusCode, header},
    middleware::{Compress, Next, from_fn},
    web::{self, Data},
};
use serde_json::Value;
use std::{net::TcpListener, sync::LazyLock};
use utoipa_actix_web::{AppExt, scope, service_config::ServiceConfig};
use utoipa_swagger_ui::{Config, SwaggerUi};

const API: &str = "/api/v1";
const WORKERS: usize = 2;

/// Routes and specification come from the same list, so neither can have what the other lacks.
fn routes(config: &mut ServiceConfig) {
    for feature in [
        tenants::routes,
        policies::routes,
        lists::routes,
        callers::routes,
        counters::routes,
        overrides::routes,
        logins::routes,
        traffic::routes,
        alerts::routes,
        cases::routes,
        tuning::routes,
        keys::routes,
        secrets::routes,
        people::routes,
        audit::routes,
        health::routes,
    ] {
        feature(config);
    }
}

pub fn specification() -> &'static Value {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
        http::openapi::complete(&App::new().into_utoipa_app().service(scope(API).configure(routes)).split_for_parts().1)
    });
    &DOCUMENT
}

pub fn policy_schema() -> Value {
    http::openapi::standalone_schema(specification(), "Policy")
}

pub fn serve(listener: TcpListener, control: Data<Control>) -> std::io::Result<Server> {
    let connections = Connections::of_control_plane();
    let (most, counter) = (connections.most, connections.counter());
    let app = move || {
        let connections = connections.clone();
        let docs = SwaggerUi::new("/docs/{_:.*}").config(Config::new(["/openapi.json"]).validator_url("none"));
        App::new()
            .into_utoipa_app()
            .service(scope(API).configure(routes).default_service(web::to(no_such_call)))
            .into_app()
            .app_data(control.clone())
            .route("/openapi.json", web::get().to(async || web::Json(specification())))
            .route("/policy.schema.json", web::get().to(async || web::Json(policy_schema())))
            .service(web::redirect("/docs", "/docs/"))
            .service(docs)
            .route("/healthz", web::get().to(async || "ok\n"))
            .route("/readyz", web::get().to(ready))
            .route(
                "/metrics",
                web::get().to(async |control: Data<Control>, _: Operator| http::metrics::respond(control.limiter())),
            )
            .configure(cases::report_page::routes)
            .default_service(web::to(http::dashboard))
            .wrap(from_fn(http::tell_of_pending))
            .wrap_fn(move |request, app| connections.serve(request, app))
            .wrap(from_fn(guard))
            .wrap(Compress::default())
            .wrap(from_fn(http::envelop))
    };
    let server = HttpServer::new(app).workers(WORKERS).tcp_nodelay(true).keep_alive(http::KEEP_ALIVE);
    let server = server.max_connections(most.div_ceil(WORKERS)).on_connect(counter);
    Ok(server.disable_signals().shutdown_timeout(5).listen(listener)?.run())
}

/// No call waits for a Postgres that has stopped answering.
async fn guard(
    control: Data<Control>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let limit = if request.method().is_safe() { BRIEF } else { LENGTHY };
    control.watchdog.guard(limit, next.call(request)).await?
}

/// Redis is not asked: without it the control plane still keeps changes, and can say what is wrong.
async fn ready(control: Data<Control>) -> Result<&'static str> {
    sqlx::query("SELECT 1").execute(&control.db).await?;
    Ok("ok\n")
}

async fn no_such_call(request: HttpRequest) -> Result<HttpResponse> {
    let methods = request.match_pattern().and_then(|path| specification()["paths"][path].as_object());
    let methods = methods.ok_or_else(|| Error::not_found("such call; /docs lists them all"))?;
    let allowed = methods.keys().map(|method| method.to_uppercase()).collect::<Vec<_>>().join(", ");
    Err(Error::new(StatusCode::METHOD_NOT_ALLOWED, format!("This path takes {allowed}."))
        .with_header(header::ALLOW, allowed))
}
