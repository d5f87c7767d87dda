//! What puts names and numbers to the colours: the legend and the tooltip.

use leptos::prelude::*;

use super::{ChartData, Shape, axis::percent};

pub fn legend(data: Signal<ChartData>, shape: Shape, hidden: RwSignal<Vec<String>>) -> AnyView {
    // Totals change on every refresh. The buttons outlive that, and so keep the focus.
    let entries = Memo::new(move |_| {
        data.read()
            .series
            .iter()
            .map(|series| (series.name.clone(), series.color, series.is_reference))
            .collect::<Vec<_>>()
    });
    let entry = move |(index, (name, color, is_reference)): (usize, (String, super::Color, bool))| {
        let name = StoredValue::new(name);
        let position = move || hidden.read().iter().position(|other| *other == *name.read_value());
        let toggle = move |_| match position() {
            Some(position) => drop(hidden.write().remove(position)),
            None => hidden.write().push(name.get_value()),
        };
        let total = move || {
            let data = data.read();
            let series = data.series.get(index).filter(|series| series.is_stacked(shape))?;
            Some(data.unit.exact(series.values.iter().flatten().sum()))
        };
        view! {
            <li>
                <button type="button" aria-pressed=move || position().is_none().to_string() on:click=toggle>
                    <i class="swatch" class:reference=is_reference style:color=color.css() />
                    {name.get_value()}
                    " "
                    <span class="muted">{total}</span>
                </button>
            </li>
        }
    };
    view! {
        <ul class="legend" aria-label="Legend">
            {move || entries.get().into_iter().enumerate().map(entry).collect_view()}
        </ul>
    }
    .into_any()
}

pub fn tooltip(data: &ChartData, index: usize) -> Option<AnyView> {
    let label = data.buckets.get(index)?.label.clone();
    let centre = data.centre(index);
    let flipped = centre > 50.0;
    let known = data.series.iter().filter_map(|series| Some((series, (*series.values.get(index)?)?)));
    let rows = known.map(|(series, value)| {
        view! {
            <li>
                <i class="swatch" class:reference=series.is_reference style:color=series.color.css() />
                <span class="grow truncate">{series.name.clone()}</span>
                <strong>{data.unit.exact(value)}</strong>
            </li>
        }
    });
    let tooltip = view! {
        <div class="tooltip" class:flipped=flipped style:left=percent(centre)>
            <strong>{label}</strong>
            <ul>{rows.collect_view()}</ul>
        </div>
    };
    Some(tooltip.into_any())
}
