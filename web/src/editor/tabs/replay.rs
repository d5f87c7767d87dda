//! The working copy beside the live policy, on recent traffic.

use api::{AffectedCallers, Comparison, DraftReplay, ReplayedRule};
use leptos::prelude::*;

use super::tuner::Tuner;
use crate::{
    editor::{Workspace, replay::verdict, rule_link},
    format,
    pages::timeline_link,
    shell::Tenant,
    ui::*,
};

#[component]
pub fn ReplayTab() -> impl IntoView {
    let (tenant, workspace) = (Tenant::current(), Workspace::current());
    let content = move || {
        let replay = workspace.replay(tenant);
        let demand =
            Memo::new(move |_| replay.data.read().as_ref().map(|replay| replay.demand.clone()).unwrap_or_default());
        let tables = move || replay.data.get().map(|replay| tables(tenant, replay));
        view! {
            {replay.view(move |replay| if replay.result.requests == 0 { no_traffic(tenant) } else { verdict(&replay) })}
            <Show when=move || !demand.read().is_empty()>
                <Tuner workspace demand />
            </Show>
            {tables}
        }
    };
    let invalid = || empty_card(Icon::ALERT, "Fix the policy first", "Only a valid policy can be replayed.");
    view! {
        <Show when=move || workspace.problems().is_empty() fallback=invalid>
            {content()}
        </Show>
    }
    .into_any()
}

fn no_traffic(tenant: Tenant) -> AnyView {
    let text = "With recent traffic or an imported log, this shows whom your changes would have refused.";
    crate::pages::empty_card_for_traffic(tenant, Icon::HISTORY, "No traffic to replay", text)
}

fn tables(tenant: Tenant, DraftReplay { result, .. }: DraftReplay) -> Option<AnyView> {
    let Comparison { live_rules, newly_refused, newly_admitted, .. } =
        result.comparison.filter(|_| result.requests > 0)?;
    let row = |rule: &ReplayedRule| {
        let live = live_rules
            .iter()
            .find(|live| live.name == rule.name)
            .map_or("–".into(), |live| format::count(live.refused));
        let figures = [
            format::count(rule.requests),
            live,
            format::count(rule.refused),
            format::count(rule.shadow_refused),
            format::count(rule.clients),
        ];
        view! {
            <tr>
                <th scope="row">{rule_link(tenant, &rule.name)}</th>
                {numbers(figures)}
            </tr>
        }
    };
    let rows = result.rules.iter().filter(|rule| rule.requests > 0).map(row).collect_view();
    let columns = ["Rule", "#Applied to", "#Refused now", "#Refused by this copy", "#In shadow", "#Callers refused"];
    let tables = view! {
        {affected(tenant, "Newly refused", newly_refused)}
        {affected(tenant, "No longer refused", newly_admitted)}
        <Card title="Requests by rule" flush=true>
            <Table label="Requests by rule" columns>
                {rows}
            </Table>
        </Card>
    };
    Some(tables.into_any())
}

fn affected(tenant: Tenant, title: &'static str, callers: AffectedCallers) -> Option<AnyView> {
    let groups = callers.groups.iter().map(|group| {
        format!("{} in tier {} under {}", format::counted(group.callers, "caller"), group.tier, group.rule)
    });
    let about = groups.collect::<Vec<_>>().join("; ");
    let row = |caller: api::AffectedCaller| {
        view! {
            <tr>
                <th scope="row">
                    <a href=timeline_link(tenant, &caller.caller)>{caller.caller.clone()}</a>
                </th>
                <td>{caller.tier}</td>
                <td>{caller.rule}</td>
                {numbers([format::count(caller.requests)])}
            </tr>
        }
    };
    let rows = callers.heaviest.into_iter().map(row).collect_view();
    let columns = ["Caller", "Tier", "Rule", "#Requests refused"];
    (callers.callers > 0).then(|| {
        view! {
            <Card title about flush=true>
                <div class="capped">
                    <Table label=title columns>
                        {rows}
                    </Table>
                </div>
            </Card>
        }
        .into_any()
    })
}
