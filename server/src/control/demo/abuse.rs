//! The demo's login, its imported list, and an attack in its past.

use super::SLUG;
use crate::{
    control::{Control, lists::Owner, traffic::Stored},
    error::Result,
};
use analysis::{
    DAY, HOUR, MINUTE,
    anomaly::{LOGIN_WINDOWS, LOOK_BACK, Reading},
};
use db::{
    Author, Pool, TenantId,
    time::{Time, from_micros, to_micros},
};
use limiter::{
    Lane,
    logins::{Answer, Attempt},
    traffic::{LoginEvent, LoginRow, LoginTraffic},
};
use policy::{List, ListAction, Login, Micros, Policy, SECOND, Spike, SpikeAction};
use std::{f64::consts::TAU, ops::Range, time::Duration};

const LOGIN: &str = "password";
const LIST: &str = "open-proxies";
const MISTYPED: f64 = 0.1;
const GUESSES_A_MINUTE: u64 = 3_000;

fn login() -> Login {
    let spike = Spike { action: SpikeAction::Challenge, ..Spike::default() };
    Login { name: LOGIN.into(), challenge_after: Some(3), spike, ..Login::default() }
}

pub(super) fn guarded(mut policy: Policy) -> Policy {
    let description = Some("A simulated feed.".into());
    policy.lists.push(List { name: LIST.into(), description, action: ListAction::Challenge, ..List::default() });
    Policy { logins: vec![login()], ..policy }
}

fn sign_ins_a_minute(at: Micros) -> f64 {
    (12.0 - 9.0 * (TAU * (at % DAY) as f64 / DAY as f64).cos()) * rand::random_range(0.7..1.3)
}

/// Counts ordinary sign-ins for the time in which the demo was not running.
pub(super) async fn fill_in(pool: &Pool, tenant: TenantId, now: Time) -> Result<()> {
    let (latest, now) = (db::login_counts::latest_minute(pool, tenant).await?, to_micros(now));
    let (mut at, mut counts) = ((now - LOOK_BACK).max(latest.map_or(0, to_micros) + MINUTE), Vec::new());
    while at < now {
        // Only the last days are charted by the minute.
        let step = if at < now - 3 * DAY { HOUR - at % HOUR } else { MINUTE };
        let attempts = sign_ins_a_minute(at) * step as f64 / MINUTE as f64;
        let (attempts, failures) =
            (attempts as u64, (attempts * MISTYPED * rand::random_range(0.0..2.0)).round() as u64);
        let events = [
            (LoginEvent::Allowed, attempts),
            (LoginEvent::Failure, failures),
            (LoginEvent::Success, attempts - failures),
        ];
        counts.extend(events.map(|(event, count)| (at, event, count)));
        at += step;
    }
    store(pool, tenant, counts, from_micros(now)).await
}

async fn store(pool: &Pool, tenant: TenantId, counts: Vec<(Micros, LoginEvent, u64)>, now: Time) -> Result<()> {
    let row = |(at, event, count): (Micros, _, _)| LoginRow { second: at / SECOND, login: LOGIN.into(), event, count };
    let traffic = LoginTraffic { rows: counts.into_iter().map(row).collect(), keys: Vec::new() };
    let transaction = pool.begin().await?;
    LoginTraffic::store(&transaction, vec![(tenant, traffic)], now).await?;
    Ok(transaction.commit().await?)
}

/// Imports the list, and shows the detector twenty minutes of guessing from yesterday.
pub(super) async fn give_a_past(control: &Control, author: &Author, now: Micros) -> Result<()> {
    let file: String = (1..250).step_by(3).map(|host| format!("203.0.113.{host}\n")).collect();
    let pool = &control.pools.jobs;
    let list = db::lists::find(pool, Some(author.tenant.id), LIST).await?;
    control.importer.upload(pool, Owner::Tenant(author), &list, file.into()).await?;

    let attack: Range<Micros> = now - 20 * HOUR..now - 20 * HOUR + 20 * MINUTE;
    let challenged = attack.clone().step_by(MINUTE as usize).map(|at| (at, LoginEvent::Challenged, GUESSES_A_MINUTE));
    let at_first = [LoginEvent::Allowed, LoginEvent::Failure].map(|event| (attack.start, event, 150));
    store(pool, author.tenant.id, challenged.chain(at_first).collect(), from_micros(now)).await?;
    // The switch's audit entries cannot be dated back, so it is left out of this.
    let login = Login { spike: Spike::default(), ..login() };
    for (at, a_minute) in [(attack.start, GUESSES_A_MINUTE), (attack.end + 10 * MINUTE, 1)] {
        let readings = LOGIN_WINDOWS.map(|window| a_minute * window / MINUTE).map(|hits| Reading { hits, of: hits });
        control.alerter.judge_login(&author.tenant, &login, readings, from_micros(at)).await?;
    }
    Ok(())
}

/// Ends if the tenant is deleted.
pub(super) async fn keep_signing_in(lane: Lane) {
    let salt = lane.limiter().tenant(SLUG).map(|tenant| tenant.salt());
    loop {
        tokio::time::sleep(Duration::from_secs_f64(60.0 / sign_ins_a_minute(lane.limiter().clock().now()))).await;
        let Some(tenant) = lane.limiter().tenant(SLUG).filter(|tenant| Some(tenant.salt()) == salt) else { return };
        let Some(login) = tenant.rules.policy().login(LOGIN) else { continue };
        let [high, low] = rand::random_range(0..2_000_u16).to_be_bytes();
        let account = format!("customer-{high}-{low}@example.com");
        let attempt = Attempt { account: &account, peer: [198, 18, high, low].into(), headers: &[], fingerprint: None };
        if let Answer::Allowed = lane.check_login(&tenant, login, &attempt, None).await {
            _ = lane.report_login(&tenant, login, &attempt, !rand::random_bool(MISTYPED)).await;
        }
    }
}
