//! What the limits did: exact counts of allowed and refused requests, as they arrive.

mod breakdown;
mod selection;
mod timeline;

use std::time::Duration;

use api::{Series, Summary};
use leptos::prelude::*;

use crate::{
    charts::{Chart, ChartData, Shape},
    client::Remote,
    format,
    shell::Tenant,
    ui::*,
};
use breakdown::BreakdownCard;
use selection::Selection;

const REFRESH: Duration = Duration::from_secs(2);

#[component]
pub fn TrafficPage() -> impl IntoView {
    let tenant = Tenant::current();
    let selection = Selection::from_url();
    let summary = Remote::<Summary>::get(move || selection.path(tenant, "summary", None)).every(REFRESH);
    let series =
        Remote::<Series>::get(move || selection.path(tenant, "series", Some(selection.dimension()))).every(REFRESH);
    let chart = move |label, shape, data: fn(&Series) -> ChartData| {
        series.once_loaded(move || {
            let data = Memo::new(move |_| series.data.read().as_ref().map(data).unwrap_or_default());
            view! { <Chart label shape data /> }.into_any()
        })
    };
    view! {
        <Page
            title="Traffic"
            about=|| "Every decision, counted exactly, as it happens."
            actions=move || selection.range_picker()
        >
            {selection.filters()}
            {summary.view(move |summary| headline(tenant, summary))}
            <Card title="Requests">{chart("Requests over time", Shape::StackedBars, timeline::outcomes)}</Card>
            <div class="columns wide">
                <Card title="Refusals" actions=move || selection.dimension_picker()>
                    {chart("Refusals over time", Shape::StackedBars, timeline::refusals)}
                </Card>
                <Card title="Share refused">
                    {chart("Share of requests refused", Shape::Lines, timeline::refusal_rate)}
                </Card>
            </div>
            <BreakdownCard tenant selection />
        </Page>
    }
    .into_any()
}

fn headline(tenant: Tenant, Summary { counts, dropped, .. }: Summary) -> AnyView {
    let count = |count: i64| format::count(count as u64);
    let share =
        |part: i64| format!("{} of requests", format::percent(format::share(part as u64, counts.requests as u64)));
    let unavailable = match counts.unavailable {
        0 => "All were decided".into(),
        unavailable => format!("{} answered 503", count(unavailable)),
    };
    view! {
        {(counts.requests == 0)
            .then(|| {
                view! {
                    <Notice tone=Tone::Info>
                        "No requests in this period. " <a href=tenant.link("/connect")>"Connect your app"</a>
                        " to see them here."
                    </Notice>
                }
            })}
        {(dropped > 0)
            .then(|| {
                view! {
                    <Notice tone=Tone::Warning>
                        {format::counted(dropped as usize, "decision")}
                        " could not be reported, and are in none of these figures."
                    </Notice>
                }
            })}
        <div class="columns">
            <Stat label="Requests" value=count(counts.requests) note=unavailable />
            <Stat label="Allowed" value=count(counts.allowed) note=share(counts.allowed) />
            <Stat label="Refused" value=count(counts.refused) note=share(counts.refused) />
            <Stat label="Would be refused" value=count(counts.shadow_refused) note="But for shadow mode" />
        </div>
    }
    .into_any()
}
