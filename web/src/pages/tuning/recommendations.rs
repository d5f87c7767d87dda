//! What the limits should be, and why.

use api::{Advice, Basis, Confidence, DemandEvidence, Recommendation, Recommendations, ReplayedEffect};
use leptos::prelude::*;
use policy::{Limit, review};

use super::demand::{Demand, DemandChart};
use crate::{client::Remote, format, shell::Tenant, ui::*};

#[component]
pub fn RecommendationsPage() -> impl IntoView {
    let tenant = Tenant::current();
    let content = Remote::get(move || tenant.api("/recommendations")).view(move |recommendations: Recommendations| {
        match recommendations.items.is_empty() {
            true => empty_card_leading(
                Icon::TARGET,
                "Nothing to recommend yet",
                "Recommendations need rules, and a day of traffic or an imported log.",
                "Import a log",
                tenant.link("/imports"),
            ),
            false => recommendation_cards(recommendations, |_, _| ().into_any()),
        }
    });
    let actions = move || view! { <LinkButton label="Review them in a report" href=tenant.link("/reports") /> };
    view! {
        <Page
            title="Recommendations"
            about=|| "Limits that fit your legitimate callers' peaks over the last 90 days."
            actions
        >
            {content}
        </Page>
    }
    .into_any()
}

/// `review` draws what goes under a recommendation, given its number.
pub fn recommendation_cards(all: Recommendations, review: impl Fn(i32, &Recommendation) -> AnyView) -> AnyView {
    let joint = all.replayed.map(|joint| {
        let sample =
            if joint.one_in > 1 { format!(", a sample of one caller in {}", joint.one_in) } else { String::new() };
        format!(
            "All together, replayed on {} by {}{sample}: {}",
            format::counted(joint.requests, "request"),
            format::counted(joint.callers, "caller"),
            effect(joint.effect, "")
        )
    });
    let notes = joint.into_iter().chain(all.notes).map(|note| view! { <p>{note}</p> }).collect_view();
    let notes = (!notes.is_empty()).then(|| view! { <Notice tone=Tone::Neutral>{notes}</Notice> });
    let mut numbered: Vec<_> = (1..).zip(all.items).collect();
    numbered.sort_by_key(|(_, item)| item.advice == Advice::Keep);
    let cards = numbered.into_iter().map(|(number, item)| card(review(number, &item), item)).collect_view();
    (notes, cards).into_any()
}

/// `scope` says whose requests were counted, where that is not the callers' that follow.
fn effect(effect: ReplayedEffect, scope: &str) -> String {
    if effect.refused_before == effect.refused_after && effect.newly_refused + effect.newly_admitted == 0 {
        return "nothing would have changed.".into();
    }
    let [before, after, admitted] =
        [effect.refused_before, effect.refused_after, effect.newly_admitted].map(format::count);
    format!(
        "{before} → {after} requests refused{scope}; {} newly refused, and {admitted} no longer refused.",
        format::counted(effect.newly_refused, "caller")
    )
}

/// The rule, and the tier if it is for one.
pub fn subject(item: &Recommendation) -> String {
    item.tier.as_ref().map_or(item.rule.clone(), |tier| format!("{}, tier {tier}", item.rule))
}

fn card(review: AnyView, item: Recommendation) -> AnyView {
    let name = subject(&item);
    let scope = if item.tier.is_some() { " by this rule in all tiers" } else { "" };
    let rate = |limit| review::rate_in_words(Limit::Count(limit), item.window);
    let change = format!("{} → {}", format::count(item.current), rate(item.recommended));
    let (advice, words) = match item.advice {
        Advice::Raise => (Tone::Good.badge("Raise"), change),
        Advice::Lower => (Tone::Warning.badge("Lower"), change),
        Advice::Keep => (Tone::Neutral.badge("Keep"), rate(item.current)),
        Advice::Remove => (Tone::Bad.badge("Remove"), rate(item.current)),
    };
    let evidence = item.evidence.map(|evidence| {
        let figures = facts(figures(&evidence));
        let demand = StoredValue::new(Demand::new(evidence.histogram, item.current.max(item.recommended)));
        view! {
            <details class="disclosure" open=item.advice != Advice::Keep>
                <summary>"Evidence"</summary>
                <div class="evidence">
                    <DemandChart demand limit=item.recommended current=Some(item.current) />
                    {figures}
                </div>
            </details>
        }
    });
    view! {
        <section class="card card-body stack tight" aria-label=name.clone()>
            <div class="row">
                {advice} <h3>{name.clone()}</h3> <span class="advised">{words}</span>
                {(item.confidence == Confidence::Low).then(|| Tone::Neutral.badge("Low confidence"))}
            </div>
            <p>{format::capitalized(&item.reason)}</p>
            {item.replayed.map(|replayed| view! { <p class="muted small">"Replayed: " {effect(replayed, scope)}</p> })}
            {evidence}
            {review}
        </section>
    }
    .into_any()
}

fn figures(evidence: &DemandEvidence) -> Vec<(&'static str, String)> {
    let observed = if evidence.basis == Basis::Callers { "Callers" } else { "Daily peaks" };
    vec![
        (observed, format::count(evidence.observed)),
        ("Median peak", format::count(evidence.median)),
        ("99th percentile", format::count(evidence.p99)),
        ("Outliers left out", format!("{}, above {}", format::count(evidence.outliers), format::count(evidence.fence))),
        ("Others over the limit", format::count(evidence.over_current)),
        ("Others over as advised", format::count(evidence.over_recommended)),
    ]
}
