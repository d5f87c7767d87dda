//! Watches failed logins, second by second.

use super::{
    life::{Sighting, Signal, open_alerts},
    past::login_reading,
};
use crate::{
    control::{Control, micros, time},
    http::{Result, TenantRef},
};
use analysis::anomaly::{self, LOGIN_WINDOWS, Reading};
use api::{AlertKind::LoginFailures, LoginCounts};
use chrono::{DateTime, Utc};
use policy::{Login, SpikeAction};
use sqlx::types::Json;
use std::collections::BTreeMap;

/// A login, with a reading for each window.
pub struct LoginWatch<'a> {
    pub tenant: &'a TenantRef,
    pub login: &'a Login,
    pub readings: [Reading; 2],
}

#[derive(sqlx::FromRow)]
struct Window {
    tenant_id: i64,
    login: String,
    grain: i32,
    #[sqlx(flatten)]
    counts: LoginCounts,
}

/// One that fails does not hold up the rest.
pub async fn watch_logins(control: &Control) -> Result<()> {
    let now = Utc::now();
    // The short window is read from seconds, and the long one from minutes.
    let windows = sqlx::query_as(
        "SELECT tenant_id, login, grain, sum(attempts)::bigint AS attempts, sum(challenged)::bigint AS challenged,
            sum(solved)::bigint AS solved, sum(locked)::bigint AS locked, sum(blocked)::bigint AS blocked,
            sum(failures)::bigint AS failures, sum(successes)::bigint AS successes
         FROM login_counts WHERE (grain = 1 AND at > $1) OR (grain = 60 AND at > $2) GROUP BY 1, 2, 3",
    );
    let [short, long] = LOGIN_WINDOWS.map(|window| time(micros(now) - window));
    let mut watched: BTreeMap<(i64, String), [Reading; 2]> = BTreeMap::new();
    for window in windows.bind(short).bind(long).fetch_all(&control.db).await? as Vec<Window> {
        watched.entry((window.tenant_id, window.login)).or_default()[usize::from(window.grain > 1)] =
            login_reading(&window.counts);
    }
    watched.retain(|_, [_, long]| long.hits >= anomaly::fewest_hits(LoginFailures));
    for open in open_alerts(&control.db, None, Some(LoginFailures)).await? {
        watched.entry((open.tenant_id, open.subject)).or_default();
    }

    let mut outcome = Ok(());
    for ((tenant, name), readings) in watched {
        outcome = watch(control, tenant, name, readings, now).await.and(outcome);
    }
    outcome
}

async fn watch(control: &Control, tenant: i64, name: String, readings: [Reading; 2], now: DateTime<Utc>) -> Result<()> {
    let query = sqlx::query_scalar(
        "SELECT login FROM tenants JOIN versions USING (version), jsonb_array_elements(policy -> 'logins') AS login
         WHERE id = $1 AND tenant_id = $1 AND login ->> 'name' = $2",
    );
    let login: Option<Json<Login>> = query.bind(tenant).bind(&name).fetch_optional(&control.db).await?;
    // A login that has left the policy gets no more attempts, so its alert calms down like any other.
    let login = login.map_or(Login { name, ..Login::default() }, |Json(login)| login);
    judge_login(control, LoginWatch { tenant: &control.tenant_ref(tenant).await?, login: &login, readings }, now).await
}

pub async fn judge_login(
    control: &Control,
    LoginWatch { tenant, login, readings }: LoginWatch<'_>,
    now: DateTime<Utc>,
) -> Result<()> {
    let signal = Signal { tenant, kind: LoginFailures, subject: &login.name };
    let past = signal.past(&control.db, now).await?;
    let finding = anomaly::login_failures(readings, login.spike.factor.get(), &past, micros(now));
    let seen = Sighting {
        challenges: login.spike.action == SpikeAction::Challenge,
        ..Sighting::of(LoginFailures, Some(finding))
    };
    let open = open_alerts(&control.db, Some(tenant.id), Some(LoginFailures)).await?;
    signal.observe(control, signal.among(&open), &seen, now).await
}
