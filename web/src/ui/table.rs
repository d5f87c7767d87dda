//! Tables, which scroll sideways on a narrow screen.

use leptos::prelude::*;

/// `columns` are the headings. One that starts with `#` is over numbers; an empty one, over actions.
#[component]
pub fn Table(
    label: &'static str,
    columns: impl IntoIterator<Item = impl Into<String>>,
    children: Children,
) -> impl IntoView {
    table(label, columns.into_iter().map(Into::into).collect(), children())
}

fn table(label: &'static str, columns: Vec<String>, rows: AnyView) -> AnyView {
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
            <table>
                <thead>
                    <tr>{columns.into_iter().map(heading).collect_view()}</tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
        </div>
    }
    .into_any()
}
