//! SVG charts. They are drawn in percentages, so they fit any width, and print, without measuring.

mod axis;
mod data;
mod key;
mod shapes;
mod sparkline;

use leptos::{ev, html, prelude::*};

use axis::Scale;
pub use data::{Bucket, ChartData, Color, Mark, Series, Shape, Unit};
pub use sparkline::sparkline;

/// A chart with axes, a legend that hides series, and a tooltip that follows pointer and arrow keys.
#[component]
pub fn Chart(
    /// What the chart shows, for screen readers.
    label: &'static str,
    shape: Shape,
    #[prop(into)] data: Signal<ChartData>,
    /// Receives the index of the bucket that was clicked.
    #[prop(optional, into)]
    on_select: Option<Callback<usize>>,
) -> impl IntoView {
    let hidden = RwSignal::new(Vec::<String>::new());
    let active = RwSignal::new(None::<usize>);
    let plot = NodeRef::<html::Div>::new();
    let shown = Memo::new(move |_| {
        let mut data = data.get();
        data.series.retain(|series| !hidden.read().contains(&series.name));
        data
    });

    let count = move || shown.read_untracked().buckets.len();
    let point = move |event: ev::PointerEvent| {
        let Some(plot) = plot.get_untracked() else { return };
        let bounds = plot.get_bounding_client_rect();
        let index = (f64::from(event.client_x()) - bounds.left()) / bounds.width() * count() as f64;
        active.set(count().checked_sub(1).map(|last| last.min(index as usize)));
    };
    let select = move || {
        if let (Some(on_select), Some(index)) = (on_select, active.get_untracked()) {
            on_select.run(index);
        }
    };
    let press = move |event: ev::KeyboardEvent| {
        let Some(last) = count().checked_sub(1) else { return };
        let current = active.get_untracked();
        match event.key().as_str() {
            "ArrowLeft" => active.set(Some(current.map_or(last, |index| index.saturating_sub(1)))),
            "ArrowRight" => active.set(Some(current.map_or(0, |index| last.min(index + 1)))),
            "Escape" => active.set(None),
            "Enter" => select(),
            _ => return,
        }
        event.prevent_default();
    };
    let drawing = move || {
        let data = shown.read();
        let scale = Scale::covering(data.peak(shape), data.unit);
        (axis::draw(&data, scale), shapes::draw(&data, shape, scale), axis::draw_marks(&data))
    };

    view! {
        <figure class="chart">
            <div
                class="plot"
                class:selectable=on_select.is_some()
                node_ref=plot
                tabindex="0"
                role="group"
                aria-label=format!("{label}. Use the arrow keys to read values.")
                on:pointermove=point
                on:pointerdown=point
                on:pointerleave=move |_| active.set(None)
                on:blur=move |_| active.set(None)
                on:click=move |_| select()
                on:keydown=press
            >
                <svg aria-hidden="true">
                    {move || active.get().map(|index| shapes::cursor(&shown.read(), index))} {drawing}
                </svg>
                <Show when=move || data.read().is_blank()>
                    <p class="plot-empty">
                        <span>"Nothing in this period"</span>
                    </p>
                </Show>
                <div aria-live="polite">
                    {move || active.get().and_then(|index| key::tooltip(&shown.read(), index))}
                </div>
            </div>
            {key::legend(data, shape, hidden)}
        </figure>
    }
    .into_any()
}
