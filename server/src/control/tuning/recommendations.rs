//! What the live policy's rules should be, from a period's peaks and profiles, tested on its latest samples.

use super::{cases, checked_period, in_place_of, replay, turn};
use crate::{
    control::{
        Control, policies,
        traffic::{
            self, Recording, Selection,
            peaks::{self, Coverage, Seen},
            profiles::{self, day_number},
        },
    },
    http::{Access, Query, Result, TenantRef, Viewer},
};
use actix_web::{
    get,
    web::{Data, Json, block},
};
use analysis::{
    profile::Day,
    recommend::{Evidence, Holdout, Study},
    report::Period,
};
use api::{Dimension, Group, Outgrowing, PeriodQuery, Recommendations, StatsQuery};
use chrono::{Days, NaiveDate, Utc};
use policy::{Policy, Rule, review::count_in_words};
use sqlx::PgPool;
use utoipa_actix_web::service_config::ServiceConfig;

/// So many samples are distilled while the caller waits. A busier tenant's peaks are up to 15 minutes old.
const FRESH_SAMPLES: i64 = 400_000;
/// Days are tested on for as long as they have no more samples than this, all of which must be unpacked.
const TESTED_SAMPLES: i64 = 1_500_000;
/// A rule that has been idle for fewer days may be one for the weekend.
const DAYS_TO_BE_IDLE: u64 = 7;

pub(super) fn routes(config: &mut ServiceConfig) {
    config.service(get_recommendations);
}

/// Recommend limits
///
/// One item for each rule of the live policy and each rule to add, with the evidence and the replayed effect.
#[utoipa::path(tag = "Tuning", params(PeriodQuery), responses((status = 200, body = Recommendations)))]
#[get("/tenants/{tenant}/recommendations")]
async fn get_recommendations(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<PeriodQuery>,
) -> Result<Json<Recommendations>> {
    let (period, _turn) = (checked_period(asked.first_day, asked.last_day)?, turn().await);
    let live = policies::live(&mut *control.db.acquire().await?, access.tenant.id).await?;
    Ok(Json(advise(&control, &access.tenant, &live, period, |_| ()).await?.recommendations))
}

/// What a period's traffic shows.
pub(super) struct Advised {
    pub recommendations: Recommendations,
    pub outgrowing: Vec<Outgrowing>,
    pub coverage: Coverage,
}

/// `also` gets to see the peaks as they are read.
pub(super) async fn advise(
    control: &Control,
    tenant: &TenantRef,
    (version, policy): &(i64, Policy),
    period: Period,
    mut also: impl FnMut(&Seen),
) -> Result<Advised> {
    traffic::distil(control, tenant, FRESH_SAMPLES).await?;
    let (db, mut daily_peaks) = (&control.db, Vec::new());
    let see = |seen| {
        also(&seen);
        if let Seen::Peak(day, peak) = seen {
            daily_peaks.push((day_number(day), peak));
        }
    };
    let (coverage, days) =
        tokio::try_join!(peaks::read(db, tenant.id, period, policy, see), profiles::read(db, tenant.id, period))?;
    let known = Evidence {
        peaks: daily_peaks,
        peaks_are_thinned: coverage.is_thinned,
        idle: idle_rules(db, tenant.id, policy, period, coverage).await?,
        marks: cases::marks(db, tenant.id).await?,
        ..Evidence::default()
    };
    let notes = notes(period, coverage, days.len() as u64);

    let tested = tested_days(db, tenant.id, period, days.len()).await?;
    let (recording, later) = match tested {
        Some(tested) => {
            let is_after = tested.first_day > period.last_day;
            let later = if is_after { profiles::read(db, tenant.id, tested).await? } else { Vec::new() };
            (replay::recording(db, tenant.id, Some(tested.start()), Some(tested.end())).await?, later)
        }
        None => (Recording::of(db, tenant.id, period.start()..period.start()).await?, Vec::new()),
    };
    let (live, one_in) = (control.live_tenant(&tenant.slug).await?, 1 << recording.level());
    let rules = in_place_of(&live.rules, policy.clone());
    let study = block(move || {
        let holdout = holdout(&days, &later, tested);
        Study::new(&rules, Evidence { days: days.iter().collect(), holdout, ..known }, one_in)
    });
    let study = recording.fold(db, &live.rules, study.await?, Study::see).await?;
    let (mut recommendations, outgrowing) = block(|| study.finish()).await?;
    recommendations.version = *version;
    recommendations.notes.extend(notes);
    Ok(Advised { recommendations, outgrowing, coverage })
}

/// The period's last days that have samples or, if those have expired, the latest that do.
async fn tested_days(db: &PgPool, tenant: i64, period: Period, recorded_days: usize) -> Result<Option<Period>> {
    let query = sqlx::query_as(
        "SELECT slot::date, sum(requests) FROM samples WHERE tenant_id = $1 AND slot >= $2::date GROUP BY 1 ORDER BY 1 DESC",
    );
    let first_day = period.first_day.max(peaks::first_sampled_day());
    let mut sampled: Vec<(NaiveDate, i64)> = query.bind(tenant).bind(first_day).fetch_all(db).await?;
    if sampled.iter().any(|(day, _)| *day <= period.last_day) {
        sampled.retain(|(day, _)| *day <= period.last_day);
    }
    sampled.truncate(Holdout::most_days(recorded_days));
    while sampled.len() > 1 && sampled.iter().map(|(_, samples)| samples).sum::<i64>() > TESTED_SAMPLES {
        sampled.pop();
    }
    Ok(sampled
        .last()
        .zip(sampled.first())
        .map(|((first_day, _), (last_day, _))| Period { first_day: *first_day, last_day: *last_day }))
}

fn holdout<'d>(days: &'d [Day], later: &'d [Day], tested: Option<Period>) -> Holdout<'d> {
    let is_earlier = |day: &&Day| tested.is_some_and(|tested| day.number < day_number(tested.first_day));
    match Vec::from_iter(days.iter().filter(is_earlier)) {
        earlier if earlier.is_empty() => Holdout::None,
        _ if !later.is_empty() => Holdout::After { later: later.iter().collect() },
        earlier => Holdout::Within { earlier },
    }
}

async fn idle_rules(
    db: &PgPool,
    tenant: i64,
    policy: &Policy,
    period: Period,
    coverage: Coverage,
) -> Result<Vec<String>> {
    let unfiltered = StatsQuery { from: Some(period.start()), to: Some(period.end()), ..StatsQuery::default() };
    let db = &mut *db.acquire().await?;
    let used: Vec<Group> = Selection::asked(tenant, &unfiltered)?.groups(db, Dimension::Rule).await?;
    let settled = policies::as_of(db, tenant, period.end().min(Utc::now()) - Days::new(DAYS_TO_BE_IDLE)).await?;
    let is_idle = |rule: &&Rule| {
        let had_its_chance = settled.rule(&rule.name).is_some_and(|earlier| earlier.matches == rule.matches);
        had_its_chance && coverage.days >= DAYS_TO_BE_IDLE && used.iter().all(|used| used.name != rule.name)
    };
    Ok(policy.rules.iter().filter(is_idle).map(|rule| rule.name.clone()).collect())
}

fn notes(period: Period, coverage: Coverage, profiled_days: u64) -> Vec<String> {
    let mut notes = vec![format!(
        "Demand was recorded on {} of the period's {}.",
        coverage.days,
        count_in_words(period.days(), "day")
    )];
    if coverage.days > profiled_days {
        let days = count_in_words(coverage.days - profiled_days, "day");
        notes.push(format!("Callers' conduct was not judged on {days} of those, which count only for callers who were seen on the others."));
    }
    if coverage.one_in > 1 {
        notes.push(format!(
            "The demand on the live rules comes from a sample, at its thinnest of one caller in {}.",
            coverage.one_in
        ));
    }
    notes
}
