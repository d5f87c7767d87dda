//! What the limits should be, and why.

use api::{Recommendations, endpoints::*};
use leptos::prelude::*;

use super::advice;
use crate::{client::Remote, shell::Tenant, ui::*};

#[component]
pub fn RecommendationsPage() -> impl IntoView {
    let tenant = Tenant::current();
    let content = Remote::get(move || GetRecommendations::url(tenant)).view(move |recommendations: Recommendations| {
        match recommendations.items.is_empty() && recommendations.replayed.is_none() {
            true => super::imports::empty_card_for_traffic(
                tenant,
                Icon::TARGET,
                "Nothing to recommend yet",
                "Recommendations need a day of traffic, or an imported log.",
            ),
            false => page(&recommendations),
        }
    });
    let actions = move || view! { <LinkButton label="Review them in a report" href=tenant.link("/reports") /> };
    view! {
        <Page
            title="Recommendations"
            about=|| "Rules that spare your ordinary callers and stop the abuse of the last 90 days."
            actions
        >
            {content}
        </Page>
    }
    .into_any()
}

fn page(all: &Recommendations) -> AnyView {
    let proxies = all.proxies.clone().map(|proxies| view! { <Notice tone=Tone::Warning>{proxies}</Notice> });
    (proxies, advice::decisions(all, None), advice::supporting_facts(all)).into_any()
}
