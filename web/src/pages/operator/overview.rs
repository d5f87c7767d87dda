//! Every tenant's traffic, for operators.

use api::{TenantTraffic, endpoints::*};
use leptos::prelude::*;

use crate::{client::Paged, format, pages::traffic::Selection, ui::*};

#[component]
pub fn AllTrafficPage() -> impl IntoView {
    let selection = Selection::from_url();
    let row = move |TenantTraffic { slug, name, counts, open_cases }| {
        let cases = (open_cases > 0).then(
            || view! { <a href=format!("/t/{slug}/false-positives")>{format::counted(open_cases, "open case")}</a> },
        );
        view! {
            <tr>
                <th scope="row">
                    <a href=selection.link(format!("/t/{slug}/traffic"))>{name}</a>
                </th>
                {numbers([counts.requests, counts.refused, counts.unavailable].map(format::count))}
                {share_cell(counts.refused, counts.requests)}
                <td class="nowrap">{cases}</td>
            </tr>
        }
        .into_any()
    };
    let table = Paged::following(move || GetOverview::url().query(&selection.query())).table(
        "Traffic by tenant",
        &["Tenant", "#Requests", "#Refused", "#Unavailable", "Share refused", "False positives"],
        row,
        || empty(Icon::BUILDING, "No tenants yet", "Their traffic will show here."),
    );
    view! {
        <Page title="All traffic" about=|| "Every tenant, busiest first." actions=move || selection.range_picker()>
            <Card flush=true>{table}</Card>
        </Page>
    }
    .into_any()
}
