//! Tables, whose rows become labelled blocks on a phone.

use leptos::{html, prelude::*};

use super::Tone;
use crate::format;

/// As many as the styles can label. A wider table scrolls sideways instead.
const MOST_STACKED: usize = 8;

/// `columns` are the headings. One that starts with `#` is over numbers; an empty one, over actions.
#[component]
pub fn Table(
    label: &'static str,
    columns: impl IntoIterator<Item = impl Into<String>>,
    children: Children,
) -> impl IntoView {
    draw(label, columns.into_iter().map(Into::into).collect(), children())
}

pub fn table(label: &'static str, columns: &[&str], rows: Vec<AnyView>) -> AnyView {
    draw(label, columns.iter().map(|column| column.to_string()).collect(), rows.into_any())
}

/// Rows that are each an `<li class="item">`.
pub fn items(rows: Vec<AnyView>) -> AnyView {
    view! { <ul class="items">{rows}</ul> }.into_any()
}

fn draw(label: &'static str, columns: Vec<String>, rows: AnyView) -> AnyView {
    let element = NodeRef::<html::Table>::new();
    let labels: Vec<_> = columns.iter().map(|column| format!("{:?}", column.trim_start_matches('#'))).collect();
    element.on_load(move |table| {
        for (number, label) in (1..).zip(labels) {
            drop(web_sys::HtmlElement::style(&table).set_property(&format!("--column-{number}"), &label));
        }
    });
    let class = (columns.len() <= MOST_STACKED).then_some("stackable");
    let heading = |column: String| match column.strip_prefix('#') {
        Some(column) => view! { <th class="number">{column.to_owned()}</th> }.into_any(),
        None if column.is_empty() => view! {
            <th>
                <span class="visually-hidden">"Actions"</span>
            </th>
        }
        .into_any(),
        None => view! { <th>{column}</th> }.into_any(),
    };
    view! {
        <div class="table" tabindex="0" role="group" aria-label=label>
            <table node_ref=element class=class>
                <thead>
                    <tr>{columns.into_iter().map(heading).collect_view()}</tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
        </div>
    }
    .into_any()
}

/// A row's cells for figures.
pub fn numbers<const N: usize>(figures: [String; N]) -> AnyView {
    Vec::from(figures.map(|figure| view! { <td class="number">{figure}</td> })).into_any()
}

/// A cell with a bar and a percentage.
pub fn share_cell(part: i64, whole: i64) -> AnyView {
    let share = format::share(part, whole);
    view! {
        <td>
            <div class="share">{Tone::Bad.meter(share)} {format::percent(share)}</div>
        </td>
    }
    .into_any()
}
