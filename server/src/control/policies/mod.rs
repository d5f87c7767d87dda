//! A tenant's policy. Every way of changing it ends in [`publish`].

mod apply;
mod document;
mod drafts;
mod parts;
mod rollout;
mod versions;

pub(super) use drafts::{of_draft, revise_draft, start_draft};

use super::{
    Control,
    change::Change,
    lists, overrides,
    reconciler::Part,
    secrets::{self, MIN_JWT_BYTES},
};
use crate::http::{Checks, Error, Preconditions, Result, version_tag};
use api::{Preview, Published, Source};
use chrono::{DateTime, Utc};
use limiter::identity::public_key;
use policy::{
    List, Policy, Problem, read,
    review::{self, Section},
};
use serde_json::{Map, Value, json};
use sqlx::{PgConnection, types::Json};
use utoipa_actix_web::service_config::ServiceConfig;

/// How many of a version's changes are kept with it, for lists and the audit log.
const CHANGES_KEPT: usize = 20;

pub(super) fn routes(config: &mut ServiceConfig) {
    for part in [document::routes, apply::routes, parts::routes, drafts::routes, versions::routes, rollout::routes] {
        part(config);
    }
}

/// The live version and its policy.
pub(super) async fn live(db: &mut PgConnection, tenant: i64) -> Result<(i64, Policy)> {
    let query = sqlx::query_as(
        "SELECT version, policy FROM tenants JOIN versions USING (version) WHERE id = $1 AND tenant_id = $1",
    )
    .bind(tenant);
    let (version, Json(policy)) = query.fetch_optional(db).await?.ok_or(Error::not_found("such tenant"))?;
    Ok((version, policy))
}

pub(super) async fn of_version(db: &mut PgConnection, tenant: i64, version: i64) -> Result<Policy> {
    let query = sqlx::query_scalar("SELECT policy FROM versions WHERE tenant_id = $1 AND version = $2")
        .bind(tenant)
        .bind(version);
    let Json(policy) = query.fetch_optional(db).await?.ok_or(Error::not_found("such version"))?;
    Ok(policy)
}

/// The policy that was live at this time, which is the empty one before the tenant had any.
pub(super) async fn as_of(db: &mut PgConnection, tenant: i64, time: DateTime<Utc>) -> Result<Policy> {
    let query = sqlx::query_scalar(
        "SELECT policy FROM versions WHERE tenant_id = $1 AND created_at <= $2 ORDER BY version DESC LIMIT 1",
    );
    let policy: Option<Json<Policy>> = query.bind(tenant).bind(time).fetch_optional(db).await?;
    Ok(policy.unwrap_or_default().0)
}

/// Reads a policy, and checks what only the server can: its secrets, keys and URLs.
pub(super) async fn check(
    control: &Control,
    db: &mut PgConnection,
    tenant: i64,
    document: &Value,
) -> Result<Result<Policy, Vec<Problem>>> {
    let policy = read::value(document);
    let mut problems = policy.as_ref().err().cloned().unwrap_or_default();
    let secrets = secrets::lengths(db, &control.keyring, tenant).await?;
    let shared = lists::shared_names(db).await?;
    let mut check = |section: &str, field: &str, fault: &dyn Fn(&str) -> Option<String>| {
        for (pointer, text) in texts(document, section, field) {
            let unreported = problems.iter().all(|problem| problem.pointer != pointer);
            problems.extend(fault(&text).filter(|_| unreported).map(|detail| Problem::new(pointer, detail)));
        }
    };
    // The name is not repeated, in case it is the secret itself.
    let not_stored = |name: &str| {
        (!secrets.contains_key(name)).then(|| "must be the name of a stored secret; store it first".into())
    };
    let out_of_bounds = |url: &str| control.checked_url(url).err();
    check("jwt", "secret", &not_stored);
    check("jwt", "secret", &|name| {
        let is_short = *secrets.get(name)? < MIN_JWT_BYTES;
        is_short.then(|| format!("must name a secret of at least {MIN_JWT_BYTES} bytes; a shorter one can be guessed"))
    });
    check("jwt", "public_key", &|pem| {
        public_key(pem).is_none().then(|| "must be an RSA, EC or Ed25519 public key".into())
    });
    check("jwt", "jwks_url", &out_of_bounds);
    check("lists", "source", &|source| List::secret_in(source).map_or_else(|| out_of_bounds(source), not_stored));
    check("lists", "shared", &|name| {
        let is_known = shared.iter().any(|known| known.eq_ignore_ascii_case(name));
        (!is_known).then(|| "must be the name of a list that the operator shares".into())
    });
    check("challenge", "secret", &not_stored);
    Ok(if problems.is_empty() { policy } else { Err(problems) })
}

/// One field of each item in a section, with its pointer. It reads the document, which may not be a policy.
fn texts(document: &Value, section: &str, field: &str) -> Vec<(String, String)> {
    let items: Vec<(String, &Value)> = match &document[section] {
        Value::Array(items) => (0..read::MAX_PROBLEMS).map(|nth| format!("/{nth}")).zip(items).collect(),
        lone => vec![(String::new(), lone)],
    };
    let text = |(place, item): (String, &Value)| {
        let value = item.get(field).filter(|value| !value.is_null())?;
        Some((
            format!("/{section}{place}/{field}"),
            value.as_str().map_or(value.to_string(), |text| text.trim().into()),
        ))
    };
    items.into_iter().filter_map(text).collect()
}

/// A 422 for a policy that stood at this pointer in the body.
pub(super) fn within(pointer: &str) -> impl Fn(Vec<Problem>) -> Error {
    move |problems| {
        Error::invalid(
            problems
                .into_iter()
                .map(|problem| Problem::new(format!("{pointer}{}", problem.pointer), problem.detail))
                .collect(),
        )
    }
}

/// [`check`] for a policy that was valid once, or that was merged from valid ones.
async fn still_valid(control: &Control, change: &mut Change<'_>, policy: &Policy, what: &str) -> Result<Policy> {
    let tenant = change.tenant().id;
    let checked = check(control, &mut change.tx, tenant, &json!(policy)).await?;
    checked.map_err(|problems| Error::conflict(format!("{what} is not a valid policy now.")).with_errors(problems))
}

async fn expect_live(change: &mut Change<'_>, conditions: &Preconditions) -> Result<()> {
    let query = sqlx::query_scalar("SELECT version FROM tenants WHERE id = $1").bind(change.tenant().id);
    conditions.check("the policy", &[version_tag(query.fetch_one(&mut *change.tx).await?)])
}

pub(super) fn checked_comment(comment: Option<&str>) -> Result<Option<String>> {
    let mut checks = Checks::default();
    let comment = checks.remark("/comment", comment);
    checks.finish().map(|()| comment)
}

/// What going from the live policy to another would change.
async fn preview(db: &mut PgConnection, tenant: i64, (version, old): &(i64, Policy), new: &Policy) -> Result<Preview> {
    let mut warnings = review::lint(new);
    warnings.extend(overrides::warnings(db, tenant, old, new).await?);
    Ok(Preview { version: *version, changes: review::diff(old, new), warnings })
}

/// Gives a new tenant its version 0, the empty policy.
pub(super) async fn start_history(change: &mut Change<'_>) -> Result<()> {
    insert_version(change, 0, &Policy::default(), Some("A new tenant, which allows all"), Source::Api, &[]).await
}

/// Makes a checked policy the live one, unless it is that already.
pub(super) async fn publish(
    change: &mut Change<'_>,
    new: Policy,
    comment: Option<String>,
    source: Source,
) -> Result<Published> {
    let tenant = change.tenant().id;
    let old = live(&mut change.tx, tenant).await?;
    let Preview { version, changes, warnings } = preview(&mut change.tx, tenant, &old, &new).await?;
    if new == old.1 {
        change.repeats();
        return Ok(Published { version, changes, warnings });
    }
    let version = version + 1;
    lists::follow_policy(&mut change.tx, tenant, &old.1, &new).await?;
    insert_version(change, version, &new, comment.as_deref(), source, &changes).await?;
    sqlx::query("UPDATE tenants SET version = $2 WHERE id = $1")
        .bind(tenant)
        .bind(version)
        .execute(&mut *change.tx)
        .await?;

    let more = (changes.len() > CHANGES_KEPT).then(|| format!("and {} more changes", changes.len() - CHANGES_KEPT));
    let lines: Vec<String> = comment
        .into_iter()
        .chain(changes.iter().take(CHANGES_KEPT).map(|change| change.text.clone()))
        .chain(more)
        .collect();
    let entry = change.record("policy.publish", format!("version {version}"), lines.join("\n")).ships(Part::Policy);
    entry.before(excerpt(old.0, &old.1, &changes)).after(excerpt(version, &new, &changes));
    Ok(Published { version, changes, warnings })
}

async fn insert_version(
    change: &mut Change<'_>,
    version: i64,
    policy: &Policy,
    comment: Option<&str>,
    source: Source,
    changes: &[review::Change],
) -> Result<()> {
    sqlx::query("INSERT INTO versions (tenant_id, version, policy, comment, author, source, changes, change_count) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)")
        .bind(change.tenant().id)
        .bind(version)
        .bind(Json(policy))
        .bind(comment)
        .bind(&change.actor.name)
        .bind(source)
        .bind(Json(&changes[..changes.len().min(CHANGES_KEPT)]))
        .bind(changes.len() as i32)
        .execute(&mut *change.tx)
        .await?;
    Ok(())
}

/// The parts of a policy that these changes concern. The versions hold the rest.
fn excerpt(version: i64, policy: &Policy, changes: &[review::Change]) -> Map<String, Value> {
    let mut excerpt = Map::from_iter([("version".into(), version.into())]);
    for review::Change { section, name, .. } in changes.iter().take(CHANGES_KEPT) {
        let state =
            match section {
                Section::Rule => json!(policy.rule(name)),
                Section::Tier => json!(policy.tiers.iter().find(|tier| tier.name == *name)),
                Section::List => {
                    let list = policy.lists.iter().find(|list| list.name == *name);
                    json!(list.map(
                        |list| json!({"action": list.action, "match": list.matches, "entries": list.entries.len()})
                    ))
                }
                Section::Login => json!(policy.login(name)),
                Section::Setting => json!(policy)[name].take(),
            };
        excerpt.insert(format!("{section} {name}"), state);
    }
    excerpt
}
