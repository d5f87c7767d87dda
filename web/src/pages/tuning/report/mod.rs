//! One tuning report, laid out to be read from top to bottom, on screen or on paper.

mod findings;
mod review;

use api::{Findings, Report, Role};
use leptos::prelude::*;

use super::{recommendations::recommendation_cards, reports::period};
use crate::{
    browser,
    client::{self, Remote},
    format,
    shell::Tenant,
    ui::*,
};
use review::Reviewing;

#[component]
pub fn ReportPage() -> impl IntoView {
    let (tenant, id) = (Tenant::current(), browser::path_part("id"));
    let page = move |id: String| {
        let path = StoredValue::new(tenant.api(&format!("/reports/{}", browser::escaped(&id))));
        let report = Remote::<Report>::get(move || path.get_value());
        // The findings are frozen, so they are drawn once. Only the reviews follow the report.
        report.once_loaded(move || {
            report.data.get().map(|loaded| document(Reviewing { tenant, path, report }, loaded)).into_any()
        })
    };
    view! { <For each=move || id.get() key=String::clone children=page /> }.into_any()
}

fn document(reviewing: Reviewing, Report { about: summary, findings, .. }: Report) -> AnyView {
    let Reviewing { tenant, path, .. } = reviewing;
    let name = tenant.remote.data.get().map(|details| details.name).unwrap_or_default();
    let about = format!(
        "{name}, {}. Written by {} on {}.",
        period(&summary),
        summary.created_by,
        format::day(summary.created_at.date_naive())
    );
    let (go, on_demand) = (browser::navigator(), summary.quarter.is_none());
    let file = format!("tuning-{}-{}-{}", summary.tenant, summary.first_day, summary.last_day);
    let actions = move || {
        let export = |label: &'static str, suffix, extension| {
            view! { <DownloadButton label href=client::url(&(path.get_value() + suffix)) file=format!("{file}.{extension}") /> }
        };
        view! {
            <Show when=move || on_demand && tenant.may(Role::Editor) && !reviewing.is_signed_off()>
                <DeleteButton
                    action="Delete"
                    name="report"
                    text="Its reviews go with it."
                    path=path.get_value()
                    on_deleted=move || go.run(tenant.link("/reports"))
                />
            </Show>
            {export("CSV", "/csv", "csv")}
            {export("JSON", "", "json")}
            <Button label="Print or save as PDF" on_click=|| drop(window().print()) />
        }
    };
    let Findings { summary: sentences, recommendations, .. } = findings.clone();
    let sentences = sentences.into_iter().map(|sentence| view! { <li>{sentence}</li> }).collect_view();
    view! {
        <Page title=summary.title about=move || about.clone() actions>
            <Card title="Summary">
                <ul class="bullets">{sentences}</ul>
            </Card>
            <h2 class="chapter">"Traffic"</h2>
            {findings::traffic(&findings)}
            <h2 class="chapter">"Who was refused"</h2>
            {findings::refusals(&findings)}
            <h2 class="chapter">"Recommendations"</h2>
            {recommendation_cards(recommendations, move |number, item| reviewing.ruling(number, item))}
            <h2 class="chapter">"Also worth a look"</h2>
            {findings::loose_ends(&findings)}
            <h2 class="chapter">"Review"</h2>
            {reviewing.conclusion()}
        </Page>
    }
    .into_any()
}
