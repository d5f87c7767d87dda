//! The period's totals, by rule, layer, endpoint or tier.

use api::{Breakdown, Group};
use leptos::prelude::*;

use super::{
    REFRESH,
    selection::{Grouping, Selection},
};
use crate::{client::Remote, format, shell::Tenant, ui::*};

#[component]
pub fn BreakdownCard(tenant: Tenant, selection: Selection) -> impl IntoView {
    let breakdown = Remote::<Breakdown>::get(move || selection.path(tenant, "breakdown", Some(selection.dimension())))
        .every(REFRESH);
    let table = breakdown.view(move |breakdown| {
        let grouping = Grouping::of(breakdown.by);
        if breakdown.groups.is_empty() {
            return view! { <p class="item muted">"Nothing in this period."</p> }.into_any();
        }
        let rows = breakdown.groups.into_iter().map(|group| row(group, selection.filter_for(grouping))).collect_view();
        view! {
            <Table
                label="Totals"
                columns=[grouping.label, "#Allowed", "#Refused", "#Would be refused", "Share refused"]
            >
                {rows}
            </Table>
        }
        .into_any()
    });
    let about =
        "An allowed request counts under every rule that applied to it; a refused one, under the rule that refused it.";
    view! {
        <Card title="Totals" about flush=true>
            {table}
        </Card>
    }
    .into_any()
}

fn row(Group { name, counts }: Group, filter: Option<SignalSetter<Option<String>>>) -> AnyView {
    let share = format::share(counts.refused as u64, counts.requests as u64);
    let name = match filter {
        Some(filter) => {
            let value = name.clone();
            view! {
                <button
                    type="button"
                    class="link accent"
                    title="Show only this"
                    on:click=move |_| filter.set(Some(value.clone()))
                >
                    {name}
                </button>
            }
            .into_any()
        }
        None => name.into_any(),
    };
    let figures = [counts.allowed, counts.refused, counts.shadow_refused]
        .map(|count| view! { <td class="number">{format::count(count as u64)}</td> });
    view! {
        <tr>
            <th scope="row">{name}</th>
            {figures}
            <td>
                <div class="share">{Tone::Bad.meter(share)} {format::percent(share)}</div>
            </td>
        </tr>
    }
    .into_any()
}
