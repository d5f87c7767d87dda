//! All tenants' traffic side by side, for operators.

use super::range::{DAY, Range};
use crate::{
    control::Control,
    http::{Operator, Paging, Query, Result},
};
use actix_web::{
    get,
    web::{Data, Json},
};
use api::{Page, PageQuery, StatsQuery, TenantTraffic};

/// List every tenant's traffic, busiest first
///
/// For operators. Of the filters, only `from` and `to` apply.
#[utoipa::path(tag = "Traffic", params(StatsQuery, PageQuery), responses((status = 200, body = Page<TenantTraffic>)))]
#[get("/overview")]
pub(super) async fn get_overview(
    control: Data<Control>,
    _: Operator,
    asked: Query<StatsQuery>,
    paging: Paging,
) -> Result<Json<Page<TenantTraffic>>> {
    let runs = Range::asked(asked.from, asked.to)?.runs(DAY);
    let tenants = sqlx::query_as(concat!(
        "SELECT slug, name, sums.*, (SELECT count(*) FROM cases WHERE tenant_id = tenants.id AND state = 'open') AS open_cases
         FROM tenants, LATERAL (SELECT ",
        super::stats::sums!(),
        "   FROM unnest($1::integer[], $2::timestamptz[], $3::timestamptz[]) AS run (run_grain, starts, ends), LATERAL (
                SELECT allowed, limited, blocked, challenged, unavailable, shadow_refused, proxied FROM counts
                WHERE tenant_id = tenants.id AND grain = run_grain AND shape = 0 AND at >= starts AND at < ends
                UNION ALL
                SELECT allowed, limited, blocked, challenged, unavailable, shadow_refused, proxied FROM new_counts
                WHERE tenant_id = tenants.id AND rule = '' AND at >= starts AND at < ends) AS stored) AS sums
         ORDER BY requests DESC, slug"
    ));
    paging.slice(tenants.bind(runs.grains).bind(runs.starts).bind(runs.ends).fetch_all(&control.db).await?)
}
