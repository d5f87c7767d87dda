//! Overrides in Postgres: checking, writing and finding them.

use super::reach;
use crate::{
    control::{change::Change, micros, policies, reconciler::Part},
    http::{Checks, Error, Result},
};
use api::{MAX_OVERRIDES, MAX_SUPPORT_DAYS, Override, OverrideRequest, Role};
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use ipnet::IpNet;
use policy::{Effect, Policy, Problem, Subject, engine::Overrides, review::number_in_words};
use serde::Serialize;
use serde_json::{Value, json};
use sqlx::{PgConnection, PgExecutor, types::Json};
use std::{
    collections::{BTreeMap, HashMap},
    net::IpAddr,
};

#[derive(sqlx::FromRow, Serialize)]
pub(super) struct Row {
    id: String,
    #[sqlx(try_from = "String")]
    subject: Subject,
    shard: i16,
    rule: Option<String>,
    #[sqlx(json)]
    effect: Effect,
    reason: String,
    owner: String,
    expires_at: Option<DateTime<Utc>>,
    updated_at: DateTime<Utc>,
    updated_by: String,
}

impl From<Row> for Override {
    fn from(row: Row) -> Self {
        let Row { id, subject, rule, effect, reason, owner, expires_at, updated_at, updated_by, shard: _ } = row;
        let (exempt, block) = (effect == Effect::Exempt, effect == Effect::Block);
        let (limit, multiplier, tier) = match effect {
            Effect::Limit(limit) => (Some(limit), None, None),
            Effect::Multiplier(multiplier) => (None, Some(multiplier), None),
            Effect::Tier(tier) => (None, None, Some(tier)),
            Effect::Exempt | Effect::Block => (None, None, None),
        };
        let expired = expires_at.is_some_and(|end| end <= Utc::now());
        Self {
            id,
            subject,
            rule,
            limit,
            multiplier,
            cuts: Vec::new(),
            tier,
            exempt,
            block,
            reason,
            owner,
            expires_at,
            expired,
            updated_at,
            updated_by,
        }
    }
}

pub(super) async fn find(db: impl PgExecutor<'_>, tenant: i64, ids: &[&String]) -> Result<Vec<Override>> {
    let rows: Vec<Row> = sqlx::query_as("SELECT * FROM overrides WHERE tenant_id = $1 AND id = ANY($2)")
        .bind(tenant)
        .bind(ids)
        .fetch_all(db)
        .await?;
    Ok(rows.into_iter().map(Override::from).collect())
}

/// Those for this user, and for any network that holds this address.
pub async fn naming(
    db: impl PgExecutor<'_>,
    tenant: i64,
    user: Option<&str>,
    address: Option<IpAddr>,
) -> Result<Vec<Override>> {
    let networks =
        address.into_iter().flat_map(|address| (0..=128).map_while(move |length| IpNet::new(address, length).ok()));
    let subjects =
        networks.map(|network| Subject::Network(network.trunc())).chain(user.map(|user| Subject::User(user.into())));
    let query =
        sqlx::query_as("SELECT * FROM overrides WHERE tenant_id = $1 AND subject = ANY($2) ORDER BY id LIMIT 200");
    let rows: Vec<Row> =
        query.bind(tenant).bind(subjects.map(|subject| subject.to_string()).collect::<Vec<_>>()).fetch_all(db).await?;
    Ok(rows.into_iter().map(Override::from).collect())
}

/// The unexpired overrides that nobody has touched since this time.
pub async fn unchanged_since(db: &mut PgConnection, tenant: i64, time: DateTime<Utc>) -> Result<Vec<policy::Override>> {
    let query = sqlx::query_as(
        "SELECT * FROM overrides WHERE tenant_id = $1 AND updated_at <= $2 AND coalesce(expires_at > now(), true) ORDER BY id",
    );
    let rows: Vec<Row> = query.bind(tenant).bind(time).fetch_all(db).await?;
    Ok(rows.into_iter().map(compile).collect())
}

fn compile(Row { id, subject, rule, effect, expires_at, .. }: Row) -> policy::Override {
    policy::Override { id, subject, rule, effect, expires_at: expires_at.map(micros) }
}

/// Warns of overrides that going from one policy to another would leave without their rule or tier.
pub(super) async fn orphans(db: &mut PgConnection, tenant: i64, old: &Policy, new: &Policy) -> Result<Vec<Problem>> {
    let lost = |old: Vec<&String>, new: std::collections::HashSet<&String>| {
        old.into_iter().filter(|name| !new.contains(name)).cloned().collect::<Vec<_>>()
    };
    let rules =
        lost(old.rules.iter().map(|rule| &rule.name).collect(), new.rules.iter().map(|rule| &rule.name).collect());
    let tiers = lost(
        old.tiers.iter().map(|tier| &tier.name).collect(),
        new.all_tiers().iter().map(|tier| &tier.name).collect(),
    );
    if rules.is_empty() && tiers.is_empty() {
        return Ok(Vec::new());
    }
    let counts: Vec<(String, i64)> = sqlx::query_as(
        "SELECT coalesce('rule ' || rule, 'tier ' || (effect->>'tier')), count(*) FROM overrides
         WHERE tenant_id = $1 AND (rule = ANY($2) OR effect->>'tier' = ANY($3)) AND coalesce(expires_at > now(), true) GROUP BY 1 ORDER BY 1",
    )
    .bind(tenant)
    .bind(rules)
    .bind(tiers)
    .fetch_all(db)
    .await?;
    let warning = |(name, count): (String, i64)| {
        let overrides = if count == 1 {
            "1 override has".into()
        } else {
            format!("{} overrides have", number_in_words(count as u64))
        };
        Problem::new("", format!("without {name}, {overrides} no effect"))
    };
    Ok(counts.into_iter().map(warning).collect())
}

/// Writes overrides by id. `pointer` says where an id's request stands in the body.
pub async fn write(
    change: &mut Change<'_>,
    role: Role,
    requests: BTreeMap<String, OverrideRequest>,
    pointer: impl Fn(&str) -> String,
) -> Result<()> {
    let tenant = change.tenant().id;
    let (_, policy) = policies::live(&mut change.tx, tenant).await?;
    let old = find(&mut *change.tx, tenant, &requests.keys().collect::<Vec<_>>()).await?;
    let old: HashMap<&str, &Override> = old.iter().map(|entry| (entry.id.as_str(), entry)).collect();

    let mut checks = Checks::default();
    let check = |(id, request): (String, OverrideRequest)| {
        let old = old.get(id.as_str()).copied();
        checked(&mut checks, &pointer(&id), id, request, &policy, old, &change.actor.name)
    };
    let rows: Vec<Row> = requests.into_iter().filter_map(check).collect();
    checks.finish()?;
    old.values()
        .map(|entry| entry.expires_at)
        .chain(rows.iter().map(|row| row.expires_at))
        .try_for_each(|end| may_touch(role, end))?;

    sqlx::query(
        "INSERT INTO overrides SELECT $1, id, subject, shard, rule, effect, reason, owner, expires_at, updated_at, updated_by
         FROM jsonb_populate_recordset(null::overrides, $2)
         ON CONFLICT (tenant_id, id) DO UPDATE SET (subject, shard, rule, effect, reason, owner, expires_at, updated_at, updated_by) =
            (excluded.subject, excluded.shard, excluded.rule, excluded.effect, excluded.reason, excluded.owner, excluded.expires_at,
             excluded.updated_at, excluded.updated_by)",
    )
    .bind(tenant)
    .bind(Json(&rows))
    .execute(&mut *change.tx)
    .await?;
    let count = sqlx::query_scalar::<_, i64>(
        "SELECT count(*) FROM overrides WHERE tenant_id = $1 AND coalesce(expires_at > now(), true)",
    );
    if old.values().filter(|entry| !entry.expired).count() < rows.len()
        && count.bind(tenant).fetch_one(&mut *change.tx).await? > MAX_OVERRIDES
    {
        return Err(Error::conflict(format!(
            "A tenant may have {} overrides. Delete some, or use a tier.",
            number_in_words(MAX_OVERRIDES as u64)
        )));
    }

    for new in rows.into_iter().map(Override::from) {
        let mut old = old.get(new.id.as_str()).copied();
        // An entry names one subject, so handing an id to another is a deletion and a creation.
        if let Some(old) = old.take_if(|old| old.subject != new.subject) {
            record(change, "override.delete", "Deleted", old).before(state(old));
        }
        record(change, "override.put", if old.is_some() { "Changed to" } else { "Granted" }, &new)
            .before(old.map(state))
            .after(state(&new));
    }
    Ok(())
}

pub(super) async fn delete(change: &mut Change<'_>, role: Role, old: &Override) -> Result<()> {
    may_touch(role, old.expires_at)?;
    sqlx::query("DELETE FROM overrides WHERE tenant_id = $1 AND id = $2")
        .bind(change.tenant().id)
        .bind(&old.id)
        .execute(&mut *change.tx)
        .await?;
    record(change, "override.delete", "Deleted", old).before(state(old));
    Ok(())
}

fn may_touch(role: Role, expires_at: Option<DateTime<Utc>>) -> Result<()> {
    let expires_soon =
        expires_at.is_some_and(|end| end <= Utc::now() + TimeDelta::days(MAX_SUPPORT_DAYS) + TimeDelta::minutes(1));
    let refusal = || {
        Error::forbidden(format!(
            "The support role may write and delete only overrides that expire within {MAX_SUPPORT_DAYS} days."
        ))
    };
    (role >= Role::Editor || expires_soon).then_some(()).ok_or_else(refusal)
}

fn checked(
    checks: &mut Checks,
    at: &str,
    id: String,
    request: OverrideRequest,
    policy: &Policy,
    old: Option<&Override>,
    author: &str,
) -> Option<Row> {
    let field = |name: &str| format!("{at}/{name}");
    let plain = id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.bytes().all(|b| b.is_ascii_alphanumeric() || b"._:@-".contains(&b));
    checks.that(
        plain && id.len() <= 128,
        at,
        "the id must be 1 to 128 letters, digits or . _ : @ -, starting with a letter or digit",
    );
    // One that is stored without a rule may still be renewed, or get another reason or owner.
    let is_kept =
        old.is_some_and(|old| (&old.subject, &old.rule, old.limit) == (&request.subject, &None, request.limit));
    let needs_a_rule = request.rule.is_none() && reach::sized(request.limit).is_some() && !is_kept;
    let implied = needs_a_rule.then(|| checks.passes(&field("rule"), reach::only_rule(policy))).flatten();
    let named = request.rule.and_then(|name| {
        checks.passes(
            &field("rule"),
            policy
                .rules
                .iter()
                .find(|rule| rule.name.eq_ignore_ascii_case(&name))
                .ok_or(format!("there is no rule named `{name}`")),
        )
    });
    let rule = named.or(implied);
    let is_shared = rule.is_some_and(|rule| !rule.is_per_caller());
    checks.that(
        !(is_shared && (request.limit.is_some() || request.multiplier.is_some())),
        &field(if request.limit.is_some() { "limit" } else { "multiplier" }),
        "all callers share that rule's counter, so one of them cannot have a limit of its own; exempt them instead",
    );
    checks.that(
        rule.is_none() || request.tier.is_none(),
        &field("rule"),
        "a tier holds for all rules, so leave the rule out",
    );
    checks.future(&field("expires_at"), request.expires_at);
    let reason = checks.text(&field("reason"), &request.reason, 1_000);
    let owner = old.map_or(author, |old| &old.owner);
    let owner = request.owner.map_or(owner.into(), |owner| checks.text(&field("owner"), &owner, 254));

    let effect = match (request.limit, request.multiplier, request.tier, request.exempt, request.block) {
        (Some(limit), None, None, false, false) => Effect::Limit(limit),
        (None, Some(multiplier), None, false, false) => Effect::Multiplier(multiplier),
        (None, None, Some(name), false, false) => {
            let tier = policy.all_tiers().into_iter().find(|tier| tier.name.eq_ignore_ascii_case(&name));
            Effect::Tier(checks.passes(&field("tier"), tier.ok_or(format!("there is no tier named `{name}`")))?.name)
        }
        (None, None, None, true, false) => Effect::Exempt,
        (None, None, None, false, true) => Effect::Block,
        _ => return checks.passes(at, Err("needs exactly one of limit, multiplier, tier, exempt and block".into())),
    };
    Some(Row {
        id,
        shard: Overrides::shard_of(&request.subject).into(),
        subject: request.subject,
        rule: rule.map(|rule| rule.name.clone()),
        effect,
        reason,
        owner,
        expires_at: request.expires_at.map(|end| end.trunc_subsecs(6)),
        updated_at: Utc::now(),
        updated_by: author.into(),
    })
}

fn record<'c>(
    change: &'c mut Change,
    action: &'static str,
    verb: &str,
    entry: &Override,
) -> &'c mut crate::control::change::Entry {
    let effect = match (entry.limit, entry.multiplier, &entry.tier) {
        (Some(limit), ..) => format!("a limit of {limit}"),
        (_, Some(multiplier), _) => format!("{multiplier} times the limit"),
        (.., Some(tier)) => format!("the tier {tier}"),
        _ if entry.exempt => "an exemption".into(),
        _ => "a block".into(),
    };
    let rule = entry.rule.as_ref().map(|rule| format!(" on {rule}")).unwrap_or_default();
    let end = entry.expires_at.map(|end| end.format(" until %Y-%m-%d %H:%M UTC").to_string()).unwrap_or_default();
    change
        .record(action, &entry.id, format!("{verb} {effect}{rule}{end}"))
        .about(&entry.subject)
        .ships(Part::Overrides(Overrides::shard_of(&entry.subject)))
}

/// Without the subject, which the audit log keeps apart.
fn state(entry: &Override) -> Value {
    let Override { rule, limit, multiplier, tier, exempt, block, reason, owner, expires_at, .. } = entry;
    json!({"rule": rule, "limit": limit, "multiplier": multiplier, "tier": tier, "exempt": exempt, "block": block, "reason": reason, "owner": owner, "expires_at": expires_at})
}
