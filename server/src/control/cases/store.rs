//! Cases in Postgres.

use crate::{
    control::{
        Control,
        change::Change,
        time,
        traffic::{self, Recording, samples},
    },
    http::{Error, Result, TenantRef},
};
use actix_web::http::StatusCode;
use api::{AppliedFix, Case, CaseQuery, CaseState, Suspicion};
use chrono::{DateTime, TimeDelta, Utc};
use limiter::{KeyHash, Refusal, traffic::Samples};
use policy::{Sample, Subject};
use serde_json::json;
use sqlx::{PgConnection, PgPool, types::Json};

/// Anybody who is refused can open a case, so the queue has an end.
const MAX_OPEN_CASES: i64 = 10_000;
const MAX_REPORTS_A_CASE: i64 = 50;
const MAX_REQUESTS_KEPT: usize = 20_000;

macro_rules! select_cases {
    ($more:literal, $rest:literal) => {
        concat!(
            "SELECT cases.id, name AS subject, nullif(rule, '') AS rule, state, abusive, suspicion, first_refused_at, last_refused_at,
                opened_at, closed_at, closed_by, comment, fix,
                (SELECT count(*) FROM case_reports WHERE case_id = cases.id) AS report_count,
                (SELECT message FROM case_reports WHERE case_id = cases.id ORDER BY id DESC LIMIT 1) AS latest_message",
            $more,
            " FROM cases LEFT JOIN subjects ON subjects.id = subject_id WHERE cases.tenant_id = $1 AND ",
            $rest
        )
    };
}

pub async fn list(db: &PgPool, tenant: i64, filters: &CaseQuery, below: Option<i64>, most: i64) -> Result<Vec<Case>> {
    let subject = filters.subject.as_deref().filter(|text| !text.is_empty()).map(traffic::subject_of).transpose()?;
    let query = sqlx::query_as(select_cases!(
        "",
        "coalesce(state = $2, true) AND coalesce(rule = nullif($3, ''), true) AND ($4::text IS NULL OR name = $4) AND coalesce(cases.id < $5, true)
         ORDER BY cases.id DESC LIMIT $6"
    ));
    let query =
        query.bind(tenant).bind(filters.state).bind(&filters.rule).bind(subject.map(|subject| subject.to_string()));
    Ok(query.bind(below).bind(most).fetch_all(db).await?)
}

#[derive(sqlx::FromRow)]
pub(super) struct Stored {
    #[sqlx(flatten)]
    pub case: Case,
    pub tier: Option<String>,
    pub refused_at_limit: Option<i64>,
    pub suggested_limit: Option<i64>,
    samples: Option<Vec<u8>>,
}

pub(super) async fn find(db: &mut PgConnection, tenant: i64, id: i64) -> Result<Stored> {
    let query = sqlx::query_as(select_cases!(", tier, refused_at_limit, suggested_limit, samples", "cases.id = $2"));
    query.bind(tenant).bind(id).fetch_optional(db).await?.ok_or(Error::not_found("such case"))
}

pub(super) async fn find_open(change: &mut Change<'_>, id: i64) -> Result<Stored> {
    let tenant = change.tenant().id;
    let stored = find(&mut change.tx, tenant, id).await?;
    match &stored.case.closed_by {
        Some(closer) => Err(Error::conflict(format!("{closer} has already closed this case."))),
        None => Ok(stored),
    }
}

pub(super) struct Closing {
    pub state: CaseState,
    pub abusive: bool,
    pub comment: Option<String>,
    pub fix: Option<AppliedFix>,
    pub samples: Option<Vec<u8>>,
}

impl Stored {
    pub fn subject(&self) -> Option<Subject> {
        self.case.subject.as_deref()?.parse().ok()
    }

    pub fn requests_kept(&self) -> Result<usize> {
        Ok(self.samples.as_deref().map(samples::decode).transpose()?.map_or(0, |kept| kept.samples.len()))
    }

    /// The caller's sampled requests around its refusals, encoded, if there are any.
    pub async fn gather_traffic(&self, control: &Control, tenant: &TenantRef) -> Result<Option<Vec<u8>>> {
        let Some(subject) = self.subject() else { return Ok(None) };
        let (live, Case { rule, first_refused_at, last_refused_at, .. }) =
            (control.live_tenant(&tenant.slug).await?, &self.case);
        // What led up to the first refusal must be there, or a replay would let it through.
        let window = rule
            .as_ref()
            .and_then(|name| live.rules.policy().rule(name))
            .map_or(0, |rule| rule.window.nominal_seconds());
        let lead = TimeDelta::seconds(window.into()).clamp(TimeDelta::hours(1), TimeDelta::days(1));
        let span = (*first_refused_at).max(*last_refused_at - TimeDelta::days(1)) - lead
            ..*last_refused_at + TimeDelta::minutes(10);
        let recording = Recording::of(&control.db, tenant.id, span).await?;
        let see = |(subject, kept): &mut (Subject, Vec<Sample>), sample: &Sample| {
            kept.extend(samples::is_from(sample, subject).then(|| sample.clone()))
        };
        let (_, mut kept) = recording.fold(&control.db, &live.rules, (subject, Vec::new()), see).await?;
        kept.drain(..kept.len().saturating_sub(MAX_REQUESTS_KEPT));
        let kept = Samples { level: 0, recorded: live.rules.recorded().clone(), samples: kept };
        (!kept.samples.is_empty()).then(|| samples::encode(&kept)).transpose()
    }

    pub async fn close(&self, change: &mut Change<'_>, closing: Closing) -> Result<()> {
        let Closing { state, abusive, comment, fix, samples } = closing;
        let update = sqlx::query(
            "UPDATE cases SET state = $2, abusive = $3, comment = $4, fix = $5, samples = $6, closed_by = $7, closed_at = now() WHERE id = $1",
        );
        let update = update
            .bind(self.case.id)
            .bind(state)
            .bind(abusive)
            .bind(comment)
            .bind(fix.as_ref().map(Json))
            .bind(samples);
        update.bind(&change.actor.name).execute(&mut *change.tx).await?;
        let (action, summary) = match state {
            CaseState::Confirmed => ("false_positive.confirm", "Confirmed a false positive"),
            _ if abusive => ("false_positive.dismiss", "Dismissed a case, and marked the caller as abusive"),
            _ => ("false_positive.dismiss", "Dismissed a case"),
        };
        let entry = change.record(action, format!("case {}", self.case.id), summary);
        entry
            .before(json!({"state": CaseState::Open}))
            .after(json!({"state": state, "abusive": abusive, "rule": self.case.rule, "fix": fix}));
        self.case.subject.as_ref().map(|subject| entry.about(subject));
        Ok(())
    }
}

/// What is known of a caller's refusals under one rule.
pub(super) struct Opening {
    pub subject: Subject,
    /// Empty if the caller was blocked.
    pub rule: String,
    pub tier: Option<String>,
    pub limit: Option<u64>,
    pub suggested_limit: Option<u64>,
    pub suspicion: Option<Suspicion>,
    /// The first and the last.
    pub refused: (DateTime<Utc>, DateTime<Utc>),
}

impl From<&Refusal> for Opening {
    fn from(refusal: &Refusal) -> Self {
        let (rule, limit) = refusal.limited_by.clone().unzip();
        let (subject, tier, refused) =
            (refusal.subject(), Some(refusal.tier.clone()), (time(refusal.at), time(refusal.at)));
        Self { subject, rule: rule.unwrap_or_default(), tier, limit, suggested_limit: None, suspicion: None, refused }
    }
}

/// Adds to the open case of this caller and rule, or opens one. `None` if the queue is full.
pub(super) async fn open(db: &mut PgConnection, tenant: i64, opening: &Opening) -> Result<Option<i64>> {
    let query = sqlx::query_scalar(
        "WITH subject AS (
            INSERT INTO subjects (tenant_id, name) SELECT $1, $2 WHERE (SELECT count(*) FROM cases WHERE tenant_id = $1 AND state = 'open') < $10
            ON CONFLICT (tenant_id, name) DO UPDATE SET name = $2 RETURNING id)
         INSERT INTO cases AS old (tenant_id, subject_id, rule, tier, refused_at_limit, suggested_limit, suspicion, first_refused_at, last_refused_at)
         SELECT $1, id, $3, $4, $5, $6, $7, $8, $9 FROM subject
         ON CONFLICT (tenant_id, subject_id, rule) WHERE state = 'open' DO UPDATE SET
            tier = coalesce($4, old.tier), refused_at_limit = coalesce($5, old.refused_at_limit),
            suggested_limit = greatest($6, old.suggested_limit), suspicion = coalesce($7, old.suspicion),
            first_refused_at = least($8, old.first_refused_at), last_refused_at = greatest($9, old.last_refused_at)
         RETURNING id",
    );
    let Opening { subject, rule, tier, limit, suggested_limit, suspicion, refused } = opening;
    let query =
        query.bind(tenant).bind(subject.to_string()).bind(rule).bind(tier).bind(limit.map(|limit| limit as i64));
    let query = query.bind(suggested_limit.map(|limit| limit as i64)).bind(suspicion.as_ref().map(Json));
    Ok(query.bind(refused.0).bind(refused.1).bind(MAX_OPEN_CASES).fetch_optional(db).await?)
}

pub(super) struct Filing<'a> {
    pub decision: Option<KeyHash>,
    pub filed_by: Option<&'a str>,
    pub message: &'a str,
}

/// Returns the case's id. After an error the transaction must not be committed.
pub(super) async fn file(db: &mut PgConnection, tenant: i64, opening: &Opening, filing: Filing<'_>) -> Result<i64> {
    let full = |detail| Error::new(StatusCode::TOO_MANY_REQUESTS, detail);
    let case = open(db, tenant, opening)
        .await?
        .ok_or_else(|| full("Too many reports are waiting to be read. Please try again later."))?;
    let reports: i64 = sqlx::query_scalar("SELECT count(*) FROM case_reports WHERE case_id = $1")
        .bind(case)
        .fetch_one(&mut *db)
        .await?;
    if reports >= MAX_REPORTS_A_CASE {
        return Err(full("This has been reported many times already, and is waiting to be read."));
    }
    let insert = sqlx::query(
        "INSERT INTO case_reports (case_id, decision, refused_at, filed_by, message) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
    );
    let insert = insert
        .bind(case)
        .bind(filing.decision)
        .bind(filing.decision.map(|_| opening.refused.0))
        .bind(filing.filed_by)
        .bind(filing.message);
    if insert.execute(db).await?.rows_affected() == 0 {
        Err(Error::conflict("This refusal has been reported already."))
    } else {
        Ok(case)
    }
}

/// The case in which a decision was reported.
pub(super) async fn case_of(db: &PgPool, decision: KeyHash) -> Result<Option<i64>> {
    Ok(sqlx::query_scalar("SELECT case_id FROM case_reports WHERE decision = $1")
        .bind(decision)
        .fetch_optional(db)
        .await?)
}

/// Leaves of a caller's closed cases only that they happened, and takes its requests out of others' cases.
pub async fn erase(db: &mut PgConnection, tenant: i64, subject: &Subject) -> Result<()> {
    let own = sqlx::query(
        "WITH own AS (SELECT cases.id, state FROM cases JOIN subjects ON subjects.id = subject_id WHERE cases.tenant_id = $1 AND is_within(name, $2)),
         reports AS (DELETE FROM case_reports WHERE case_id IN (SELECT id FROM own WHERE state <> 'open')),
         closed AS (UPDATE cases SET samples = NULL, comment = NULL WHERE id IN (SELECT id FROM own WHERE state <> 'open'))
         DELETE FROM cases WHERE id IN (SELECT id FROM own WHERE state = 'open')",
    );
    own.bind(tenant).bind(subject.to_string()).execute(&mut *db).await?;
    let others: Vec<(i64, Vec<u8>)> =
        sqlx::query_as("SELECT id, samples FROM cases WHERE tenant_id = $1 AND samples IS NOT NULL")
            .bind(tenant)
            .fetch_all(&mut *db)
            .await?;
    for (id, data) in others {
        let mut kept = samples::decode(&data)?;
        if kept.samples.extract_if(.., |sample| samples::is_from(sample, subject)).count() > 0 {
            sqlx::query("UPDATE cases SET samples = $2 WHERE id = $1")
                .bind(id)
                .bind(samples::encode(&kept)?)
                .execute(&mut *db)
                .await?;
        }
    }
    Ok(())
}

/// A case can be confirmed before its last samples have arrived, so they are gathered again for a few minutes.
/// One that fails does not hold up the rest.
pub async fn keep_late_traffic(control: &Control) -> Result<()> {
    let query = sqlx::query_as(
        "SELECT cases.id, tenant_id, slug, salt FROM cases JOIN tenants ON tenants.id = tenant_id
         WHERE state = 'confirmed' AND closed_at > now() - interval '5 minutes' AND closed_at < last_refused_at + interval '5 minutes'",
    );
    let mut outcome = Ok(());
    for (case, id, slug, salt) in query.fetch_all(&control.db).await? {
        let kept = async {
            let stored = find(&mut *control.db.acquire().await?, id, case).await?;
            let samples = stored.gather_traffic(control, &TenantRef { id, slug, salt }).await?;
            let update = sqlx::query("UPDATE cases SET samples = $2 WHERE id = $1 AND subject_id IS NOT NULL");
            Ok(update.bind(case).bind(samples).execute(&control.db).await.map(drop)?)
        };
        outcome = kept.await.and(outcome);
    }
    outcome
}
