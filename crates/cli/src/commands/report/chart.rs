//! Curves against the step or against word frequency, as SVG.

use blocks_text::score::{FREQUENCY_GROUPS, FrequencyGroup, mean};
use maud::{Markup, html};

use crate::runs::Point;

const SIZE: [f64; 2] = [480.0, 250.0];
/// Left, top, right, bottom.
const MARGINS: [f64; 4] = [40.0, 10.0, 22.0, 38.0];
/// As many as `style.css` has. Further lines repeat them, dashed.
const COLORS: usize = 8;
const MOST_POINTS: usize = 100;
/// A line of so few points shows each of them.
const MOST_DOTS: usize = 8;

pub struct Line {
    pub label: String,
    pub points: Vec<[f64; 2]>,
}

impl Line {
    /// Of the steps that have the figure. Many are averaged into few.
    pub fn of(label: &str, metrics: &[Point], figure: impl Fn(&Point) -> Option<f32>) -> Self {
        let points = metrics
            .iter()
            .filter_map(|point| Some([point.step as f64, figure(point)?.into()]));
        let points: Vec<[f64; 2]> = points.collect();
        let chunks = points.chunks(points.len().div_ceil(MOST_POINTS).max(1));
        Self {
            label: label.to_owned(),
            points: chunks
                .map(|chunk| [0, 1].map(|at| mean(chunk.iter().map(|it| it[at]))))
                .collect(),
        }
    }

    /// Precision against the number of the group.
    pub fn of_groups(label: &str, groups: &[FrequencyGroup]) -> Self {
        let point = |group: &FrequencyGroup| {
            let number = FREQUENCY_GROUPS.partition_point(|&it| it < group.least_occurrences);
            [number as f64, group.precision.precision]
        };
        Self {
            label: label.to_owned(),
            points: groups.iter().map(point).collect(),
        }
    }
}

/// Round numbers that span some values.
struct Axis {
    first: f64,
    gap: f64,
    gaps: usize,
}

impl Axis {
    fn spanning(values: impl Iterator<Item = f64> + Clone, least_span: f64) -> Self {
        let low = values.clone().fold(f64::INFINITY, f64::min);
        let high = values.fold(low + least_span, f64::max);
        let rough = (high - low) / 6.0;
        let power = 10f64.powf(rough.log10().floor());
        let gaps = [1.0, 2.0, 5.0].map(|digit| digit * power);
        let gap = gaps
            .into_iter()
            .find(|&gap| gap >= rough)
            .unwrap_or(10.0 * power);
        let first = (low / gap).floor() * gap;
        Self {
            first,
            gap,
            gaps: ((high - first) / gap).ceil() as usize,
        }
    }

    /// From 0 to 1.
    fn share(&self, value: f64) -> f64 {
        (value - self.first) / (self.gap * self.gaps as f64)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.gap.log10().floor()).max(0.0) as usize;
        let values = (0..=self.gaps).map(|at| self.first + self.gap * at as f64);
        values.map(move |value| (value, format!("{value:.decimals$}")))
    }
}

fn points(lines: &[Line]) -> impl Iterator<Item = &[f64; 2]> + Clone {
    lines.iter().flat_map(|line| &line.points)
}

pub fn by_step(title: &str, lines: &[Line]) -> Markup {
    let steps = Axis::spanning(points(lines).map(|it| it[0]).chain([0.0]), 6.0);
    chart(title, lines, "step", &steps, steps.ticks())
}

pub fn by_frequency(title: &str, lines: &[Line]) -> Markup {
    let groups = Axis {
        first: 0.0,
        gap: 1.0,
        gaps: FREQUENCY_GROUPS.len() - 1,
    };
    let tick = |(number, least): (usize, u64)| {
        let label = match FREQUENCY_GROUPS.get(number + 1).map(|next| next - 1) {
            Some(most) if most == least => least.to_string(),
            Some(most) => format!("{least}–{most}"),
            None => format!("{least}+"),
        };
        (number as f64, label)
    };
    let ticks = FREQUENCY_GROUPS.into_iter().enumerate().map(tick);
    chart(title, lines, "occurrences in training", &groups, ticks)
}

/// Nothing, if no line has a point. `quantity` is what runs `across`.
fn chart(
    title: &str,
    lines: &[Line],
    quantity: &str,
    across: &Axis,
    ticks: impl Iterator<Item = (f64, String)>,
) -> Markup {
    if points(lines).next().is_none() {
        return html! {};
    }
    let figures = Axis::spanning(points(lines).map(|it| it[1]), 0.1);
    let ([width, height], [left, top, right, bottom]) = (SIZE, MARGINS);
    let rounded = |place: f64| (place * 10.0).round() / 10.0;
    let x = |place| rounded(left + across.share(place) * (width - left - right));
    let y = |figure| rounded(height - bottom - figures.share(figure) * (height - top - bottom));
    let path = |line: &Line| {
        let points = line.points.iter();
        Vec::from_iter(points.map(|&[place, figure]| format!("{},{}", x(place), y(figure))))
            .join(" ")
    };
    let class = |number: usize| {
        let dash = ["", "dashed", "dotted"][number / COLORS % 3];
        format!("c{} {dash}", number % COLORS)
    };
    let drawn = lines
        .iter()
        .enumerate()
        .filter(|(_, line)| !line.points.is_empty());
    html! {
        figure.chart {
            figcaption { bdi { (title) } }
            svg viewBox={ "0 0 " (width) " " (height) } role="img" aria-label=(title) {
                @for (value, label) in figures.ticks() {
                    line x1=(left) x2=(width - right) y1=(y(value)) y2=(y(value)) {}
                    text x=(left - 6.0) y=(y(value) + 4.0) text-anchor="end" { (label) }
                }
                @for (value, label) in ticks {
                    text x=(x(value)) y=(height - bottom + 16.0) text-anchor="middle" { (label) }
                }
                text x=((left + width - right) / 2.0) y=(height - 4.0) text-anchor="middle" { (quantity) }
                @for (number, line) in drawn.clone() {
                    polyline class=(class(number)) points=(path(line)) { title { (line.label) } }
                    @if line.points.len() <= MOST_DOTS {
                        @for &[place, figure] in &line.points {
                            circle class=(class(number)) cx=(x(place)) cy=(y(figure)) r="3.5" {}
                        }
                    }
                }
            }
            ul.legend {
                @for (number, line) in drawn {
                    li { i class=(class(number)) {} bdi { (line.label) } }
                }
            }
        }
    }
}
