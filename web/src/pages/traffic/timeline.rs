//! The API's series as data for charts.

use chrono::TimeDelta;

use crate::{
    charts::{Bucket, ChartData, Color, Mark, Series, Unit},
    format,
};

const DAY: i64 = 86_400;
const MOST_TICKS: i64 = 7;
/// Round distances between the time axis's labels, in minutes.
const TICK_MINUTES: [i64; 13] = [1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720, 1440, 2880];
/// The API's name for the groups that it sums.
const THE_REST: &str = "(other)";

pub fn outcomes(series: &api::Series) -> ChartData {
    let total = &series.total;
    let mut lines = vec![line("Allowed", Color(0), &total.allowed), line("Refused", Color(1), &total.refused)];
    lines.extend(any(&total.unavailable).then(|| line("Unavailable", Color(3), &total.unavailable)));
    chart(series, lines, Unit::Count)
}

pub fn refusals(series: &api::Series) -> ChartData {
    let mut groups: Vec<_> = series.groups.iter().filter(|group| any(&group.refused)).collect();
    // By name, so that a group keeps its colour when it overtakes another.
    groups.sort_by_key(|group| (group.name == THE_REST, &group.name));
    // Blue comes last, since it means "allowed" in the chart above.
    let color = |index: usize, name: &str| {
        Color(if name == THE_REST { Color::PALETTE_SIZE } else { (index + 1) % Color::PALETTE_SIZE })
    };
    let lines =
        groups.iter().enumerate().map(|(index, group)| line(&group.name, color(index, &group.name), &group.refused));
    chart(series, lines.collect(), Unit::Count)
}

pub fn refusal_rate(series: &api::Series) -> ChartData {
    let total = &series.total;
    let rate = |name: &str, color, counts: &[i64]| {
        let share = |(index, count): (usize, &i64)| {
            format::share(
                *count as u64,
                (total.allowed[index] + total.refused[index] + total.unavailable[index]) as u64,
            )
        };
        Series { name: name.into(), color, values: counts.iter().enumerate().map(share).collect() }
    };
    let mut lines = vec![rate("Refused", Color(1), &total.refused)];
    lines.extend(any(&total.shadow_refused).then(|| rate("Would be refused", Color(5), &total.shadow_refused)));
    chart(series, lines, Unit::Share)
}

fn any(counts: &[i64]) -> bool {
    counts.iter().any(|count| *count > 0)
}

fn line(name: &str, color: Color, counts: &[i64]) -> Series {
    Series { name: name.into(), color, values: counts.iter().map(|count| *count as f64).collect() }
}

fn chart(source: &api::Series, series: Vec<Series>, unit: Unit) -> ChartData {
    let count = source.total.allowed.len() as i64;
    let span = (count * source.step_seconds).max(1);
    let mark = |version: &api::VersionMark| Mark {
        position: (version.at - source.from).num_milliseconds() as f64 / 1000.0 / span as f64,
        label: format!("v{}", version.version),
    };
    let buckets = (0..count).map(|index| bucket(source, index, span)).collect();
    ChartData { buckets, series, marks: source.versions.iter().map(mark).collect(), unit }
}

fn bucket(source: &api::Series, index: i64, span: i64) -> Bucket {
    let step = source.step_seconds;
    let start = source.from + TimeDelta::seconds(index * step);
    // Days are counted in UTC, and would get the wrong date in a zone behind it.
    let start = if step >= DAY { start.fixed_offset() } else { format::local(start) };
    let round = TICK_MINUTES.into_iter().map(|minutes| minutes * 60).find(|every| span / every <= MOST_TICKS);
    let every = round.unwrap_or((span / MOST_TICKS / DAY + 1) * DAY);
    let has_tick = start.naive_local().and_utc().timestamp() % every < step;
    let label = match step {
        DAY => start.format("%a %-d %b %Y").to_string(),
        ..DAY => format!("{}–{}", start.format("%-d %b, %H:%M"), (start + TimeDelta::seconds(step)).format("%H:%M")),
        _ => format!("{} from {}", format::duration(step as u64), start.format("%-d %b %Y")),
    };
    Bucket { label, tick: has_tick.then(|| start.format(if every >= DAY { "%-d %b" } else { "%H:%M" }).to_string()) }
}
