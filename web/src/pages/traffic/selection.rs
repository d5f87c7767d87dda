//! Which traffic is shown. It is all kept in the URL, so that any view can be linked to.

use api::Dimension;
use chrono::TimeDelta;
use leptos::prelude::*;

use crate::{browser, format, shell::Tenant, ui::*};

/// Name and length in minutes.
const RANGES: [(&str, i64); 6] =
    [("15m", 15), ("1h", 60), ("24h", 24 * 60), ("7d", 7 * 24 * 60), ("30d", 30 * 24 * 60), ("1y", 365 * 24 * 60)];
const DEFAULT_RANGE: (&str, i64) = RANGES[1];

#[derive(Clone, Copy, PartialEq)]
pub struct Grouping {
    dimension: Dimension,
    /// As the API and the URL spell it.
    parameter: &'static str,
    pub label: &'static str,
}

const GROUPINGS: [Grouping; 4] = [
    Grouping { dimension: Dimension::Rule, parameter: "rule", label: "Rule" },
    Grouping { dimension: Dimension::Layer, parameter: "layer", label: "Layer" },
    Grouping { dimension: Dimension::Route, parameter: "route", label: "Endpoint" },
    Grouping { dimension: Dimension::Tier, parameter: "tier", label: "Tier" },
];

impl Grouping {
    pub fn of(dimension: Dimension) -> Self {
        GROUPINGS.into_iter().find(|grouping| grouping.dimension == dimension).unwrap_or(GROUPINGS[0])
    }
}

type Parameter = (Memo<Option<String>>, SignalSetter<Option<String>>);

#[derive(Clone, Copy)]
pub struct Selection {
    range: Parameter,
    by: Parameter,
    filters: [(Grouping, Parameter); 3],
}

impl Selection {
    pub fn from_url() -> Self {
        let filters = [Dimension::Rule, Dimension::Route, Dimension::Tier].map(Grouping::of);
        Self {
            range: browser::query("range"),
            by: browser::query("by"),
            filters: filters.map(|grouping| (grouping, browser::query(grouping.parameter))),
        }
    }

    fn range(self) -> (&'static str, i64) {
        RANGES.into_iter().find(|(name, _)| self.range.0.read().as_deref() == Some(name)).unwrap_or(DEFAULT_RANGE)
    }

    pub fn dimension(self) -> Grouping {
        GROUPINGS
            .into_iter()
            .find(|grouping| self.by.0.read().as_deref() == Some(grouping.parameter))
            .unwrap_or(GROUPINGS[0])
    }

    /// The API's path for one kind of statistics about this traffic.
    pub fn path(self, tenant: Tenant, kind: &str, by: Option<Grouping>) -> String {
        let from = format::rfc3339(format::now() - TimeDelta::minutes(self.range().1));
        let filters = self.filters.map(|(grouping, (value, _))| (grouping.parameter, value.get()));
        let mut parameters = vec![("from", Some(from.as_str())), ("by", by.map(|by| by.parameter))];
        parameters.extend(filters.iter().map(|(name, value)| (*name, value.as_deref())));
        browser::with_query(&tenant.api(&format!("/stats/{kind}")), &parameters)
    }

    /// How to narrow the selection to one group, where the API can.
    pub fn filter_for(self, grouping: Grouping) -> Option<SignalSetter<Option<String>>> {
        self.filters.iter().find(|(own, _)| *own == grouping).map(|(_, (_, set))| *set)
    }

    pub fn range_picker(self) -> AnyView {
        let (selected, options) = (Signal::derive(move || self.range().0), RANGES.map(|(name, _)| name).into());
        view! { <Segments label="Period" options selected on_select=move |name: &str| self.range.1.set(Some(name.into())) /> }.into_any()
    }

    pub fn dimension_picker(self) -> AnyView {
        let (selected, options) =
            (Signal::derive(move || self.dimension().label), GROUPINGS.map(|grouping| grouping.label).into());
        let on_select = move |label: &str| {
            self.by.1.set(
                GROUPINGS.iter().find(|grouping| grouping.label == label).map(|grouping| grouping.parameter.into()),
            )
        };
        view! { <Segments label="Group by" options selected on_select /> }.into_any()
    }

    /// The filters in force, each as a button that lifts it.
    pub fn filters(self) -> AnyView {
        let buttons = move || {
            let button = |(grouping, (value, set)): (Grouping, Parameter)| {
                let label = format!("{}: {}", grouping.label, value.get()?);
                Some(view! { <Button label icon=Icon::CLOSE on_click=move || set.set(None) /> })
            };
            let buttons: Vec<_> = self.filters.into_iter().filter_map(button).collect();
            (!buttons.is_empty()).then(|| {
                view! {
                    <div class="row" role="group" aria-label="Filters">
                        {buttons}
                    </div>
                }
            })
        };
        buttons.into_any()
    }
}
