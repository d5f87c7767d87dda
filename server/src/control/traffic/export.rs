//! The charts' figures as CSV.

use super::{Selection, range::at};
use crate::{
    control::{Control, consistent_read},
    http::{Access, Query, Result, Viewer, csv_download},
};
use actix_web::{HttpResponse, get, web::Data};
use api::{Counts, Dimension, ExportQuery, Group, GroupQuery, StatsQuery, Table};

const MAX_CALLERS: i64 = 5_000;

fn row<const N: usize>(cells: [&dyn ToString; N]) -> Vec<String> {
    cells.map(ToString::to_string).into()
}

/// Export a chart's figures as CSV
///
/// Unlike the chart, a series has a line for every group.
#[utoipa::path(tag = "Traffic", params(StatsQuery, GroupQuery, ExportQuery), responses((status = 200, body = String, content_type = "text/csv")))]
#[get("/tenants/{tenant}/stats/export")]
pub(super) async fn export_traffic(
    control: Data<Control>,
    access: Access<Viewer>,
    asked: Query<StatsQuery>,
    grouping: Query<GroupQuery>,
    export: Query<ExportQuery>,
) -> Result<HttpResponse> {
    let (selection, mut tx) = (Selection::asked(access.tenant.id, &asked)?, consistent_read(&control.db).await?);
    let by = grouping.by.unwrap_or(Dimension::Rule);
    let (dimension, mut rows) = (format!("{by:?}").to_lowercase(), Vec::new());
    let name = match export.table.unwrap_or(Table::Series) {
        Table::Series => {
            let groups = if grouping.by.is_some() {
                selection.groups(&mut tx, by).await?
            } else {
                vec![Group { name: String::new(), counts: Counts::default() }]
            };
            let lines = selection
                .lines(&mut tx, grouping.by, &groups.iter().map(|group| group.name.as_str()).collect::<Vec<_>>())
                .await?;
            let (start, step, length) = selection.range.buckets();
            rows.push(row([&"time", &dimension, &"allowed", &"refused", &"unavailable", &"shadow_refused"]));
            for (n, line) in (0..length).flat_map(|n| lines.iter().map(move |line| (n, line))) {
                let time = at(start + n as i64 * step).format("%Y-%m-%dT%H:%M:%SZ");
                rows.push(row([
                    &time,
                    &line.name,
                    &line.allowed[n],
                    &line.refused[n],
                    &line.unavailable[n],
                    &line.shadow_refused[n],
                ]));
            }
            if grouping.by.is_none() {
                rows.iter_mut().for_each(|row| _ = row.remove(1));
            }
            "traffic"
        }
        Table::Breakdown => {
            rows.push(row([
                &dimension,
                &"requests",
                &"allowed",
                &"refused",
                &"blocked",
                &"unavailable",
                &"shadow_refused",
            ]));
            for Group { name, counts } in selection.groups(&mut tx, by).await? {
                rows.push(row([
                    &name,
                    &counts.requests,
                    &counts.allowed,
                    &counts.refused,
                    &counts.blocked,
                    &counts.unavailable,
                    &counts.shadow_refused,
                ]));
            }
            "breakdown"
        }
        Table::Callers => {
            rows.push(row([&"caller", &"refused", &"rules", &"tier", &"route", &"last_at"]));
            for caller in selection.refused_callers(&mut tx, MAX_CALLERS).await? {
                rows.push(row([
                    &caller.subject,
                    &caller.refused,
                    &caller.rules.join(" "),
                    &caller.tier,
                    &caller.route,
                    &caller.last_at.to_rfc3339(),
                ]));
            }
            "refused-callers"
        }
    };
    csv_download(&format!("{}-{name}.csv", access.tenant.slug), rows)
}
