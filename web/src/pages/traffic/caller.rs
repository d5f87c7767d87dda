//! One caller over time.

use std::time::Duration;

use api::{RecordedRequest, Role, SubjectQuery, Timeline, endpoints::*};
use chrono::{DateTime, TimeDelta, Utc};
use leptos::prelude::*;
use serde_json::json;

use super::{Selection, TimeAxis};
use crate::{
    browser,
    charts::{Chart, ChartData, Color, Series, Shape, Unit},
    client::{Call, Remote},
    editor::outcome_tone,
    format,
    pages::lookup_link,
    shell::Tenant,
    ui::*,
};

/// Longer than other pages', because each answer means searching the samples.
const REFRESH: Duration = Duration::from_secs(4);
/// The API's names for refusals that no rule made.
const BLOCKED: &str = "(blocked)";
const CHALLENGED: &str = "(challenged)";

pub fn timeline_link(tenant: Tenant, subject: &str) -> String {
    browser::with_query(&tenant.link("/traffic/timeline"), &[("subject", Some(subject))])
}

/// The timeline of what led up to some refusals, and what followed.
pub fn timeline_link_around(tenant: Tenant, subject: &str, [first, last]: [DateTime<Utc>; 2]) -> String {
    let [from, to] = [first - TimeDelta::hours(1), last + TimeDelta::hours(1)].map(format::rfc3339);
    browser::with_query(&timeline_link(tenant, subject), &[("from", Some(&from)), ("to", Some(&to))])
}

#[component]
pub fn TimelinePage() -> impl IntoView {
    let (tenant, subject) = (Tenant::current(), browser::query("subject").0);
    let content = move |subject: Option<String>| match subject.filter(|subject| !subject.is_empty()) {
        Some(subject) => page(tenant, subject),
        None => {
            let text = "A timeline is of one user or address.";
            empty_card_with_link(Icon::PERSON, "No caller is named", text, "Look up a caller", tenant.link("/callers"))
        }
    };
    view! { <For each=move || [subject.get()] key=Clone::clone children=content /> }.into_any()
}

fn page(tenant: Tenant, subject: String) -> AnyView {
    let (selection, title, subject) = (Selection::from_url(), subject.clone(), StoredValue::new(subject));
    let whose = SubjectQuery { subject: subject.get_value() };
    let timeline = Remote::get(move || GetTimeline::url(tenant).query(&whose).query(&selection.query())).every(REFRESH);
    let erase = move || async move {
        Call::form(EraseCaller::url(tenant), &json!({ "subject": subject.get_value() })).await?;
        toast("The caller's data has been erased.");
        timeline.reload();
        Ok(())
    };
    let actions = move || {
        let text = "Their recorded requests, refusals and reports go for good, and lasting records no longer name them. Totals stay as they are.";
        let erase = move || {
            view! {
                <DialogButton label="Erase">
                    <Confirm title="Erase this caller's data?" text action="Erase for good" on_confirm=erase />
                </DialogButton>
            }
        };
        view! {
            {tenant.may(Role::Admin).then(erase)}
            {lookup_link(tenant, &subject.get_value())
                .map(|href| view! { <LinkButton label="What is left now" href /> })}
            {selection.range_picker()}
        }
    };
    let content = timeline.once_loaded(move || {
        let data = Memo::new(move |_| timeline.data.read().as_ref().map(plot).unwrap_or_default());
        let sample_note =
            move || timeline.data.get()?.sample_note.map(|note| view! { <p class="muted small">{note}</p> });
        view! {
            <Card title="Requests">
                <Chart label="The caller's requests over time" shape=Shape::StackedBars data />
                {sample_note}
            </Card>
            <Card title="Latest requests" flush=true>
                {move || timeline.data.get().map(|timeline| requests(timeline.requests))}
            </Card>
        }
        .into_any()
    });
    view! {
        <Page title about=|| "One caller's timeline." actions>
            {selection.filters()}
            {content}
        </Page>
    }
    .into_any()
}

fn plot(timeline: &Timeline) -> ChartData {
    let refusals = timeline.refusals.iter().enumerate().map(|(index, line)| match line.rule.as_str() {
        BLOCKED => Series::counts("Blocked", Color::BLOCKED, &line.refused),
        CHALLENGED => Series::counts("Challenged", Color::CHALLENGED, &line.refused),
        rule => Series::counts(&format!("Refused by {rule}"), Color::nth(index), &line.refused),
    });
    let series = [Series::sparse("Allowed", Color::ALLOWED, &timeline.allowed)].into_iter().chain(refusals).collect();
    TimeAxis { from: timeline.from, step_seconds: timeline.step_seconds, buckets: timeline.allowed.len() }.chart(
        series,
        Unit::Count,
        &[],
    )
}

fn requests(requests: Vec<RecordedRequest>) -> AnyView {
    if requests.is_empty() {
        return empty_line("None of this caller's requests from this period is on record.");
    }
    let row = |request: RecordedRequest| {
        let tone = outcome_tone(request.outcome);
        view! {
            <tr>
                <td class="nowrap">{format::date_time(request.at)}</td>
                <td class="prose">
                    <code>{format!("{} {}", request.method, request.path)}</code>
                </td>
                <td>{request.address}</td>
                <td>{request.user}</td>
                <td>{request.tier}</td>
                <td class="nowrap">
                    {tone.badge(format::capitalized(request.outcome.as_str()))} " " {request.refused_by}
                </td>
            </tr>
        }
    };
    let columns = ["When", "Request", "Address", "User", "Tier", "Outcome"];
    view! {
        <Table label="Latest requests" columns>
            {requests.into_iter().map(row).collect_view()}
        </Table>
    }
    .into_any()
}
