//! The demo tenant: simulated callers, run through the real engine for two quarters past, and
//! through the real limiter from now on.

mod abuse;

use super::{Control, cases, micros, policies, tenants, time, traffic, tuning};
use crate::http::{Actor, Error, Result, Standing, TenantRef};
use actix_web::web::Data;
use analysis::{
    report::Period,
    simulate::{self, Scenario, Simulation},
};
use api::{CaseQuery, CaseState, Confirmation, NewTenant, Role, Source};
use chrono::{DateTime, TimeDelta, Utc};
use policy::{Micros, Request, Rules};
use std::{sync::Arc, time::Duration};

const SLUG: &str = "demo";
/// The detector is shown this much of the past, and the older half of its cases gets confirmed.
const SUSPECTED: TimeDelta = TimeDelta::days(4);
const DETECTOR_ROUND: TimeDelta = TimeDelta::minutes(30);

pub struct Demo {
    /// Of history. Two whole quarters unless given.
    pub days: Option<u16>,
}

impl Demo {
    /// Makes the tenant unless it is there, fills in its history up to now, and keeps traffic coming.
    pub async fn start(self, control: &Data<Control>) -> Result<()> {
        let now = Utc::now();
        let two_quarters_back = Period::quarter_around(now.date_naive()).previous().previous().start();
        let beginning = self.days.map_or(two_quarters_back, |days| now - TimeDelta::days(days.into()));
        let standing = find_or_create(control).await?;
        let (tenant, live) = (standing.tenant.id, control.live_tenant(SLUG).await?);
        let simulation = Arc::new(Simulation::new(&Scenario::demo(micros(beginning)..micros(now))));

        let mut tx = control.db.begin().await?;
        let latest = sqlx::query_scalar(
            "SELECT max(at) + interval '1 day' FROM counts WHERE tenant_id = $1 AND grain = 86400 AND shape = 0",
        );
        let latest_sample =
            sqlx::query_scalar("SELECT max(slot) + interval '10 minutes' FROM samples WHERE tenant_id = $1");
        let latest_sample: Option<DateTime<Utc>> = latest_sample.bind(tenant).fetch_one(&mut *tx).await?;
        let filled_to = latest_sample.or(latest.bind(tenant).fetch_one(&mut *tx).await?);
        let (missing, callers) = (micros(filled_to.unwrap_or(beginning).min(now))..micros(now), simulation.clone());
        let rules = Rules::in_context(live.rules.policy().clone(), live.rules.context().clone());
        traffic::backfill(&mut tx, tenant, None, rules, move |rules, recorder| {
            callers.calls(missing).for_each(|call| recorder.record(&rules.sample_undecided(&call.request())));
        })
        .await?;
        tx.commit().await?;
        traffic::roll_up(&control.db).await?;
        traffic::distil(control, &standing.tenant, i64::MAX).await?;

        abuse::fill_in(control, tenant, micros(now)).await?;

        if filled_to.is_none() {
            give_a_past(control, &standing, &live.rules, beginning, now).await?;
            abuse::give_a_past(control, &standing, micros(now)).await?;
        }
        actix_web::rt::spawn(keep_calling(control.clone(), simulation, micros(now)));
        actix_web::rt::spawn(abuse::keep_signing_in(control.clone()));
        Ok(())
    }
}

async fn find_or_create(control: &Control) -> Result<Standing> {
    let actor = Actor::system("Demo");
    let found = sqlx::query_as(
        "SELECT id, slug, salt FROM tenants JOIN settings ON settings.name = 'demo_tenant' AND value = id::text",
    );
    if let Some(tenant) = found.fetch_optional(&control.db).await? as Option<TenantRef> {
        return Ok(Standing { actor, tenant, role: Role::Admin });
    }
    // A real tenant of that name must not get simulated traffic.
    let new = NewTenant { slug: SLUG.into(), name: "Demo (simulated traffic)".into(), template: None };
    let standing = tenants::create(control, actor, new)
        .await
        .map_err(|error| Error::conflict(format!("The demo cannot be made: {error}")))?;
    let marked = control.change(&standing, async |change| {
        let mark = sqlx::query(
            "INSERT INTO settings VALUES ('demo_tenant', $1::text) ON CONFLICT (name) DO UPDATE SET value = $1::text",
        );
        mark.bind(standing.tenant.id).execute(&mut *change.tx).await?;
        policies::publish(change, abuse::guarded(simulate::policy()), Some("The limits at launch".into()), Source::Api)
            .await
    });
    marked.await.map(|_| standing)
}

/// What a tenant of that age would have: an old policy, cases, and quarterly reports.
async fn give_a_past(
    control: &Control,
    standing: &Standing,
    rules: &Rules,
    beginning: DateTime<Utc>,
    now: DateTime<Utc>,
) -> Result<()> {
    let (tenant, confirm_at) = (standing.tenant.id, now - SUSPECTED / 2);
    let rounds = std::iter::successors(Some(now - SUSPECTED), |round| Some(*round + DETECTOR_ROUND));
    for round in rounds.take_while(|round| *round <= now) {
        cases::suspect(control, tenant, rules, round).await?;
        if round == confirm_at {
            let open = CaseQuery { state: Some(CaseState::Open), ..CaseQuery::default() };
            for case in cases::list(&control.db, tenant, &open, None, i64::MAX).await? {
                cases::confirm(
                    control,
                    standing,
                    case.id,
                    Confirmation { comment: Some("Simulated".into()), ..Confirmation::default() },
                )
                .await?;
            }
            sqlx::query("UPDATE cases SET closed_at = $2 WHERE tenant_id = $1")
                .bind(tenant)
                .bind(round)
                .execute(&control.db)
                .await?;
        }
    }
    // Versions cannot be changed, so they are written again with the earlier date.
    let backdate = sqlx::query(
        "WITH tenant AS (UPDATE tenants SET created_at = $2 WHERE id = $1),
         cases AS (UPDATE cases SET opened_at = first_refused_at WHERE tenant_id = $1),
         old AS (DELETE FROM versions WHERE tenant_id = $1 RETURNING *)
         INSERT INTO versions SELECT tenant_id, version, policy, comment, author, source, changes, change_count, $2 FROM old",
    );
    backdate.bind(tenant).bind(beginning).execute(&control.db).await?;
    tuning::make_quarterly_reports(control).await
}

/// Ends if the tenant is deleted.
async fn keep_calling(control: Data<Control>, simulation: Arc<Simulation>, from: Micros) {
    let (lane, id) = (control.limiter().lane(), control.limiter().tenant(SLUG).map(|tenant| tenant.salt()));
    for call in simulation.calls(from..micros(time(from) + TimeDelta::days(3_650))) {
        let clock = lane.limiter().clock();
        tokio::time::sleep(Duration::from_micros(call.at.saturating_sub(clock.now()))).await;
        let Some(tenant) = lane.limiter().tenant(SLUG).filter(|tenant| Some(tenant.salt()) == id) else { return };
        lane.decide(tenant, &Request { now: clock.now(), ..call.request() }).await;
    }
}
