//! Tenants, and the switch that puts a whole one in shadow mode.

use super::{Control, policies, reconciler::Part};
use crate::http::{
    Access, Actor, Admin, Body, Checks, Editor, Error, Operator, Paging, Result, Search, Standing, TenantRef, Viewer,
    Who,
};
use actix_web::{
    HttpResponse, delete, get, patch, post, put,
    web::{Data, Json},
};
use api::{
    MAX_SHADOW_HOURS, NewTenant, Page, PageQuery, Role, SearchQuery, ShadowRequest, Template, Tenant, TenantChange,
};
use chrono::{TimeDelta, Utc};
use policy::templates;
use serde_json::json;
use sqlx::PgExecutor;
use utoipa_actix_web::service_config::ServiceConfig;

const MAX_BUDGET_MIB: i32 = 1 << 20;

pub(super) fn routes(config: &mut ServiceConfig) {
    config
        .service(list_tenants)
        .service(create_tenant)
        .service(get_tenant)
        .service(update_tenant)
        .service(delete_tenant);
    config.service(start_shadow_mode).service(end_shadow_mode).service(list_templates);
}

/// `$1` is the caller's role if it is the same everywhere, and `$2` the user whose memberships decide otherwise.
macro_rules! select_tenants {
    ($rest:literal) => {
        concat!(
            "SELECT slug, name, coalesce($1, members.role) AS role, version, counter_budget_mib, created_at,
                CASE WHEN shadow_until > now() THEN shadow_until END AS shadow_until,
                CASE WHEN shadow_until > now() THEN shadow_reason END AS shadow_reason,
                (SELECT count(*) FROM keys WHERE keys.tenant_id = tenants.id AND expires_soon(keys)) AS keys_expiring,
                (SELECT count(*) FROM alerts WHERE alerts.tenant_id = tenants.id AND resolved_at IS NULL) AS open_alerts
             FROM tenants LEFT JOIN members ON members.tenant_id = tenants.id AND user_id = $2 ",
            $rest
        )
    };
}

async fn read(db: impl PgExecutor<'_>, tenant: i64, role: Role) -> Result<Tenant> {
    let query = sqlx::query_as(select_tenants!("WHERE id = $3")).bind(role).bind(None::<i64>).bind(tenant);
    query.fetch_optional(db).await?.ok_or(Error::not_found("such tenant"))
}

/// List the caller's tenants
#[utoipa::path(tag = "Tenants", params(PageQuery, SearchQuery), responses((status = 200, body = Page<Tenant>)))]
#[get("/tenants")]
async fn list_tenants(
    control: Data<Control>,
    actor: Actor,
    paging: Paging,
    search: Search,
) -> Result<Json<Page<Tenant>>> {
    let (role, only) = match actor.who {
        _ if actor.operator => (Some(Role::Admin), None),
        Who::Key { tenant, role, .. } => (Some(role), Some(tenant)),
        _ => (None, None),
    };
    let query = sqlx::query_as(select_tenants!(
        "WHERE coalesce($1, members.role) <> 'check' AND ($3::bigint IS NULL OR id = $3) AND slug > coalesce($4, '')
            AND ($5::text IS NULL OR slug ILIKE $5 OR name ILIKE $5)
         ORDER BY slug LIMIT $6"
    ));
    let query =
        query.bind(role).bind(actor.user_id()).bind(only).bind(&paging.cursor).bind(search.0).bind(paging.rows());
    Ok(paging.page(query.fetch_all(&control.db).await?, |tenant: &Tenant| tenant.slug.clone()))
}

/// Create a tenant
///
/// For operators. Without a template its policy is empty, and allows all.
#[utoipa::path(tag = "Tenants", request_body = NewTenant, responses((status = 201, body = Tenant)))]
#[post("/tenants")]
async fn create_tenant(control: Data<Control>, operator: Operator, body: Body) -> Result<HttpResponse> {
    let standing = create(&control, operator.0, body.json().await?).await?;
    Ok(HttpResponse::Created().json(read(&control.db, standing.tenant.id, standing.role).await?))
}

pub(super) async fn create(control: &Control, actor: Actor, new: NewTenant) -> Result<Standing> {
    let mut checks = Checks::default();
    let plain = new.slug.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-');
    checks.that(
        plain && (1..=40).contains(&new.slug.len()) && !new.slug.starts_with('-'),
        "/slug",
        "must be 1 to 40 lower-case letters, digits or hyphens, starting with a letter or digit",
    );
    let name = checks.name("/name", &new.name);
    let template = new.template.as_deref().and_then(templates::find);
    let known: Vec<_> = templates::ALL.iter().map(|template| template.id).collect();
    checks.that(
        template.is_some() == new.template.is_some(),
        "/template",
        format!("must be one of {}", known.join(", ")),
    );
    checks.finish()?;

    let tenant = control.change_as(&actor, async |change| {
        let insert = sqlx::query_as("INSERT INTO tenants (slug, name, salt) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING id, slug, salt");
        let tenant: Option<TenantRef> = insert.bind(&new.slug).bind(&name).bind(rand::random::<[u8; 16]>()).fetch_optional(&mut *change.tx).await?;
        let tenant = tenant.ok_or_else(|| Error::conflict(format!("There is already a tenant `{}`.", new.slug)))?;
        change.enter(&tenant).await?;
        change.record("tenant.create", &new.slug, format!("Created the tenant {name}")).after(json!({"name": name})).ships(Part::Policy);
        policies::start_history(change).await?;
        if let Some(template) = template {
            policies::publish(change, template.policy(), Some(format!("From the template \"{}\"", template.title)), actor.source()).await?;
        }
        Ok(tenant)
    });
    Ok(Standing { tenant: tenant.await?, actor, role: Role::Admin })
}

/// Get a tenant
#[utoipa::path(tag = "Tenants", responses((status = 200, body = Tenant)))]
#[get("/tenants/{tenant}")]
async fn get_tenant(control: Data<Control>, access: Access<Viewer>) -> Result<Json<Tenant>> {
    read(&control.db, access.tenant.id, access.role).await.map(Json)
}

/// Change a tenant's name or budget
#[utoipa::path(tag = "Tenants", request_body = TenantChange, responses((status = 200, body = Tenant)))]
#[patch("/tenants/{tenant}")]
async fn update_tenant(control: Data<Control>, access: Access<Admin>, body: Body) -> Result<Json<Tenant>> {
    let TenantChange { name, counter_budget_mib: budget } = body.json().await?;
    let mut checks = Checks::default();
    let name = name.map(|name| checks.name("/name", &name));
    checks.that(
        budget.is_none_or(|budget| (1..=MAX_BUDGET_MIB).contains(&budget)),
        "/counter_budget_mib",
        format!("must be from 1 to {MAX_BUDGET_MIB}"),
    );
    checks.finish()?;
    let updated = control.change(&access, async |change| {
        let old = read(&mut *change.tx, access.tenant.id, access.role).await?;
        let new = Tenant {
            name: name.unwrap_or(old.name.clone()),
            counter_budget_mib: budget.unwrap_or(old.counter_budget_mib),
            ..old.clone()
        };
        if new.counter_budget_mib != old.counter_budget_mib && !access.actor.operator {
            return Err(Error::forbidden("Only an operator may change a tenant's counter budget."));
        }
        if budget == Some(old.counter_budget_mib) && new == old {
            change.repeats();
        }
        if new != old {
            let update = sqlx::query("UPDATE tenants SET name = $2, counter_budget_mib = $3 WHERE id = $1");
            update.bind(access.tenant.id).bind(&new.name).bind(new.counter_budget_mib).execute(&mut *change.tx).await?;
            let state = |tenant: &Tenant| json!({"name": tenant.name, "counter_budget_mib": tenant.counter_budget_mib});
            let entry = change.record("tenant.update", &new.slug, "Changed the tenant's settings");
            entry.before(state(&old)).after(state(&new));
            if new.counter_budget_mib != old.counter_budget_mib {
                entry.ships(Part::Settings);
            }
        }
        Ok(new)
    });
    updated.await.map(Json)
}

/// Delete a tenant
///
/// For operators. Its keys stop working at once, and all its data goes but for the audit log.
#[utoipa::path(tag = "Tenants", responses((status = 204)))]
#[delete("/tenants/{tenant}")]
async fn delete_tenant(control: Data<Control>, access: Access<Admin>) -> Result<HttpResponse> {
    if !access.actor.operator {
        return Err(Error::forbidden("Only an operator may delete a tenant."));
    }
    let deleted = control.change(&access, async |change| {
        super::traffic::erase_counts(&mut change.tx, access.tenant.id).await?;
        let name: String = sqlx::query_scalar("DELETE FROM tenants WHERE id = $1 RETURNING name")
            .bind(access.tenant.id)
            .fetch_one(&mut *change.tx)
            .await?;
        change
            .record("tenant.delete", &access.tenant.slug, format!("Deleted the tenant {name}"))
            .before(json!({"name": name}))
            .ships(Part::Settings);
        Ok(HttpResponse::NoContent().finish())
    });
    deleted.await
}

/// Put the whole tenant in shadow mode
///
/// For incidents. Rules go on counting, and nobody is refused or blocked until it expires.
#[utoipa::path(tag = "Tenants", request_body = ShadowRequest, responses((status = 200, body = Tenant)))]
#[put("/tenants/{tenant}/shadow-mode")]
async fn start_shadow_mode(control: Data<Control>, access: Access<Editor>, body: Body) -> Result<Json<Tenant>> {
    let request: ShadowRequest = body.json().await?;
    let until = request.expires_at.unwrap_or(Utc::now() + TimeDelta::hours(1));
    let mut checks = Checks::default();
    let reason = checks.text("/reason", &request.reason, 1_000);
    checks.future("/expires_at", Some(until));
    // A minute's grace, for a client whose clock is ahead.
    let latest = Utc::now() + TimeDelta::hours(MAX_SHADOW_HOURS) + TimeDelta::minutes(1);
    checks.that(until <= latest, "/expires_at", format!("must be within {MAX_SHADOW_HOURS} hours"));
    checks.finish()?;
    set_shadow_mode(&control, &access, Some((until, reason))).await.map(Json)
}

/// End shadow mode
#[utoipa::path(tag = "Tenants", responses((status = 204)))]
#[delete("/tenants/{tenant}/shadow-mode")]
async fn end_shadow_mode(control: Data<Control>, access: Access<Editor>) -> Result<HttpResponse> {
    set_shadow_mode(&control, &access, None).await.map(|_| HttpResponse::NoContent().finish())
}

async fn set_shadow_mode(
    control: &Control,
    standing: &Standing,
    wanted: Option<(chrono::DateTime<Utc>, String)>,
) -> Result<Tenant> {
    let (id, (until, reason)) = (standing.tenant.id, wanted.unzip());
    let changed = control.change(standing, async |change| {
        let old = read(&mut *change.tx, id, standing.role).await?;
        let (action, summary) = match (until, &reason) {
            (Some(until), Some(reason)) => {
                ("shadow_mode.start", format!("Refusing nobody until {}: {reason}", until.format("%Y-%m-%d %H:%M UTC")))
            }
            _ if old.shadow_until.is_none() => {
                change.repeats();
                return Ok(old);
            }
            _ => ("shadow_mode.end", "Enforcing again".into()),
        };
        sqlx::query("UPDATE tenants SET shadow_until = $2, shadow_reason = $3 WHERE id = $1")
            .bind(id)
            .bind(until)
            .bind(&reason)
            .execute(&mut *change.tx)
            .await?;
        let before = json!({"until": old.shadow_until, "reason": old.shadow_reason});
        change
            .record(action, &old.slug, summary)
            .before(before)
            .after(json!({"until": until, "reason": reason}))
            .ships(Part::Settings);
        read(&mut *change.tx, id, standing.role).await
    });
    changed.await
}

/// List the policies that a tenant can start from
#[utoipa::path(tag = "Tenants", params(PageQuery), responses((status = 200, body = Page<Template>)))]
#[get("/templates")]
async fn list_templates(_: Actor, paging: Paging) -> Result<Json<Page<Template>>> {
    paging.slice(templates::ALL.iter().map(|template| Template {
        id: template.id.into(),
        title: template.title.into(),
        summary: template.summary.into(),
        policy: template.policy(),
    }))
}
