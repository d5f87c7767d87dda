//! Watches failed logins, second by second.

use super::{
    Alerter,
    life::{Observation, Signal},
    past::login_reading,
};
use crate::error::{Result, for_each};
use analysis::anomaly::{self, LOGIN_WINDOWS, Reading};
use api::{AlertKind::LoginFailures, LoginCounts};
use db::{
    TenantId, TenantRef,
    time::{Grain, Time, span_of, to_micros},
};
use policy::{Login, SpikeAction};
use std::collections::BTreeMap;

impl Alerter {
    pub async fn watch_logins(&self, now: Time) -> Result<()> {
        let mut watched: BTreeMap<(TenantId, String), [LoginCounts; 2]> = BTreeMap::new();
        // The short window is read from seconds, and the long one from minutes.
        for (nth, grain) in [Grain::Second, Grain::Minute].into_iter().enumerate() {
            for row in db::login_counts::since(&self.db, grain, now - span_of(LOGIN_WINDOWS[nth])).await? {
                watched.entry((row.tenant_id, row.login)).or_default()[nth] += row.counts;
            }
        }
        watched.retain(|_, [_, long]| login_reading(long).hits >= anomaly::fewest_hits(LoginFailures));
        for open in db::alerts::open_ones(&self.db, None, Some(LoginFailures)).await? {
            watched.entry((open.tenant_id, open.subject)).or_default();
        }
        for_each(watched, async |((tenant, name), counts)| {
            let policy = db::versions::live(&self.db, tenant).await?.policy;
            // A login that has left the policy gets no more attempts, so its alert calms down like any other.
            let login = policy.login(&name).cloned().unwrap_or(Login { name, ..Login::default() });
            let tenant = db::tenants::by_id(&self.db, tenant).await?;
            self.judge_login(&tenant, &login, counts.each_ref().map(login_reading), now).await
        })
        .await
    }

    /// Takes a reading for each of [`LOGIN_WINDOWS`].
    pub async fn judge_login(
        &self,
        tenant: &TenantRef,
        login: &Login,
        readings: [Reading; 2],
        now: Time,
    ) -> Result<()> {
        let signal = Signal { tenant, kind: LoginFailures, subject: &login.name };
        let past = signal.past(&self.db, now).await?;
        let finding = anomaly::login_failures(readings, login.spike.factor.get(), &past, to_micros(now));
        let challenges = login.spike.action == SpikeAction::Challenge;
        let seen = Observation { challenges, ..Observation::of(LoginFailures, Some(finding)) };
        let open = db::alerts::open_ones(&self.db, Some(tenant.id), Some(LoginFailures)).await?;
        self.observe(signal, &open, &seen, now).await
    }
}
