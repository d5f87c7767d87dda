//! Erasing what is known of one caller, or all of a tenant's traffic.

use super::{counts, samples};
use crate::{
    control::{Control, cases, logins, policies},
    http::{Access, Admin, Body, Effect, Result},
};
use actix_web::{HttpResponse, delete, post, web::Data};
use api::Erasure;
use policy::Subject;

/// Erase one caller's data
///
/// Their samples, demand, refusals, reports, alerts and expired overrides go, and audit entries, cases and
/// tuning reports no longer name them. For a user, so do the failures, locks and familiar addresses
/// of the account of that name. Overrides that are in force, and the policy's lists, stay.
#[utoipa::path(tag = "Callers", request_body = Erasure, responses((status = 204)))]
#[post("/tenants/{tenant}/callers/erase")]
pub(super) async fn erase_caller(control: Data<Control>, access: Access<Admin>, body: Body) -> Result<HttpResponse> {
    let (Erasure { subject }, tenant) = (body.json().await?, access.tenant.id);
    // This reads every sample, so it must not hold up the tenant's other changes.
    let mut tx = control.db.begin().await?;
    let subject = widened(subject, policies::live(&mut tx, tenant).await?.1.ipv6_prefix());
    samples::erase(&mut tx, tenant, &subject).await?;
    Effect::Begun.note();
    tx.commit().await?;

    let erased = control.change(&access, async |change| {
        cases::erase(&mut change.tx, tenant, &subject).await?;
        logins::erase(&control, &access, change, &subject).await?;
        let delete = sqlx::query(
            "WITH refusals AS (DELETE FROM refusals WHERE tenant_id = $1 AND is_within(subject, $2)),
             alerts AS (DELETE FROM alerts WHERE tenant_id = $1 AND CASE kind WHEN 'counter_budget' THEN is_within(subject, $2) END),
             peaks AS (DELETE FROM peaks WHERE tenant_id = $1 AND is_within(subject, $2)),
             profiles AS (DELETE FROM profiles WHERE tenant_id = $1 AND (is_within(subject, $2) OR is_within(address, $2))),
             overrides AS (DELETE FROM overrides WHERE tenant_id = $1 AND is_within(subject, $2) AND expires_at <= now())
             DELETE FROM subjects WHERE tenant_id = $1 AND is_within(name, $2)",
        );
        delete.bind(tenant).bind(subject.to_string()).execute(&mut *change.tx).await?;
        change.record("caller.erase", "a caller", "Erased one caller's data");
        Ok(HttpResponse::NoContent().finish())
    });
    erased.await
}

/// An IPv6 address is on record as the network that counts as one caller.
fn widened(subject: Subject, ipv6_prefix: u8) -> Subject {
    match subject {
        Subject::Network(network) if network.addr().is_ipv6() && network.prefix_len() > ipv6_prefix => {
            Subject::Network(ipnet::IpNet::new_assert(network.addr(), ipv6_prefix).trunc())
        }
        other => other,
    }
}

/// Erase all of the tenant's traffic data
///
/// Counts, samples, demand, refusals, cases and the record of imports go, and audit entries and
/// tuning reports no longer name any caller. The policy, overrides and counters stay.
#[utoipa::path(tag = "Traffic", responses((status = 204)))]
#[delete("/tenants/{tenant}/traffic")]
pub(super) async fn erase_traffic(control: Data<Control>, access: Access<Admin>) -> Result<HttpResponse> {
    let erased = control.change(&access, async |change| {
        counts::erase(&mut change.tx, access.tenant.id).await?;
        for table in [
            "cases",
            "subjects",
            "samples",
            "refusals",
            "peaks",
            "peak_days",
            "routes",
            "drops",
            "imports",
            "live_minutes",
            "login_counts",
        ] {
            let delete = sqlx::query(sqlx::AssertSqlSafe(format!("DELETE FROM {table} WHERE tenant_id = $1")));
            delete.bind(access.tenant.id).execute(&mut *change.tx).await?;
        }
        let floods =
            sqlx::query("DELETE FROM alerts WHERE tenant_id = $1 AND kind = 'counter_budget' AND subject <> ''");
        floods.bind(access.tenant.id).execute(&mut *change.tx).await?;
        change.record("traffic.erase", &access.tenant.slug, "Erased all traffic data");
        Ok(HttpResponse::NoContent().finish())
    });
    erased.await
}
