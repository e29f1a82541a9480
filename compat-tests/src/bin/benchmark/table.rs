//! Samples from both sides, printed as Markdown.

use std::collections::HashMap;
use std::fmt;

use compat_tests::Kind;

pub const RATIO: &str = "Stock ÷ Heddle";

#[derive(Default)]
pub struct Table {
    titles: Vec<String>,
    /// Those after the ratio, in the order of their first samples.
    further_columns: Vec<&'static str>,
    /// Sorted, by title and column.
    samples: HashMap<(String, String), Vec<f64>>,
}

impl Table {
    pub fn add(&mut self, title: &str, kind: Kind, sample: f64) {
        self.insert(title, if kind == Kind::Stock { "Stock" } else { "Heddle" }, sample);
    }

    /// Adds the figure of a floor or of another tool.
    pub fn add_beside(&mut self, title: &str, column: &'static str, sample: f64) {
        if !self.further_columns.contains(&column) {
            self.further_columns.push(column);
        }
        self.insert(title, column, sample);
    }

    pub fn titles(&self) -> impl Iterator<Item = &str> {
        self.titles.iter().map(String::as_str)
    }

    /// Empty if it was not measured.
    pub fn cell(&self, title: &str, column: &str) -> String {
        let samples =
            |column: &str| self.samples.get(&(title.into(), column.into())).map_or(&[][..], Vec::as_slice);
        match column.split_once(" ÷ ") {
            Some((dividend, divisor)) => (median(samples(dividend)).zip(median(samples(divisor))))
                .map_or_else(String::new, |(dividend, divisor)| figure(dividend / divisor)),
            None => cell(samples(column)),
        }
    }

    pub fn line<'a>(&self, title: &str, columns: impl Iterator<Item = &'a str>) -> String {
        format!(
            "| {title} | {} |",
            Vec::from_iter(columns.map(|column| self.cell(title, column))).join(" | ")
        )
    }

    fn insert(&mut self, title: &str, column: &str, sample: f64) {
        eprintln!("  {title}, {column}: {}", figure(sample));
        if !self.titles.iter().any(|it| it == title) {
            self.titles.push(title.into());
        }
        let samples = self.samples.entry((title.into(), column.into())).or_default();
        samples.push(sample);
        samples.sort_by(f64::total_cmp);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = [&["Stock", "Heddle", RATIO][..], &self.further_columns].concat();
        writeln!(
            f,
            "| Median (range) | {} |\n| --- |{}",
            columns.join(" | "),
            " --: |".repeat(columns.len())
        )?;
        self.titles().try_for_each(|title| writeln!(f, "{}", self.line(title, columns.iter().copied())))
    }
}

fn cell(sorted: &[f64]) -> String {
    let middle = median(sorted).map(figure).unwrap_or_default();
    match *sorted {
        [least, .., most] => format!("{middle} ({}–{})", figure(least), figure(most)),
        _ => middle,
    }
}

fn median(sorted: &[f64]) -> Option<f64> {
    let upper = sorted.get(sorted.len() / 2)?;
    Some(upper.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// About three significant digits.
fn figure(value: f64) -> String {
    let decimals = match value {
        _ if value.fract() == 0.0 => 0,
        ..0.1 => 3,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}
