//! Puts measured rows into the manual's tables, and plots those tables.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::table::{RATIO, Table};

const LINE_HEIGHT: usize = 16;
/// Where a ratio of one stands, and how far each factor of ten is.
const ORIGIN: f64 = 420.0;
const DECADE: f64 = 130.0;

pub fn write(table: &Table) {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/speed.md");
    let text = updated(&fs::read_to_string(&page).unwrap(), table);
    for title in table.titles().filter(|title| !text.contains(&format!("\n| {title} |"))) {
        eprintln!("{} has no row for: {title}", page.display());
    }
    fs::write(page.with_extension("svg"), plot(&text)).unwrap();
    fs::write(page, text).unwrap();
}

/// Each line, with its cells and the heads of their columns if it is in a table.
fn lines(text: &str) -> impl Iterator<Item = (&str, Vec<(&str, &str)>)> {
    let mut heads = Vec::new();
    text.lines().map(move |line| {
        let cells = Vec::from_iter(line.split_terminator('|').skip(1).map(str::trim));
        if heads.is_empty() || cells.is_empty() {
            heads.clone_from(&cells);
        }
        (line, heads.iter().copied().zip(cells).collect())
    })
}

/// A row is replaced whole or not at all, so that its figures are from one run and none is lost.
fn updated(text: &str, table: &Table) -> String {
    let update = |(line, cells): (&str, Vec<(&str, &str)>)| {
        let Some(((_, title), figures)) = cells.split_first() else { return line.to_owned() };
        let is_covered = |(head, old): &(&str, &str)| old.is_empty() || !table.cell(title, head).is_empty();
        if table.titles().any(|it| it == *title) && figures.iter().all(is_covered) {
            table.line(title, figures.iter().map(|(head, _)| *head))
        } else {
            line.to_owned()
        }
    };
    lines(text).map(|line| update(line) + "\n").collect()
}

fn plot(text: &str) -> String {
    let ratio = |(_, cells): (&str, Vec<(&str, &str)>)| {
        let ratio: f64 = cells.iter().find(|(head, _)| *head == RATIO)?.1.parse().ok()?;
        Some((quick_xml::escape::escape(cells[0].1.replace('`', "")).into_owned(), ratio))
    };
    let mut ratios = Vec::from_iter(lines(text).filter_map(ratio));
    ratios.sort_by(|a, b| b.1.total_cmp(&a.1));
    let height = (ratios.len() + 3) * LINE_HEIGHT;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 860 {height}' font-family='sans-serif' font-size='11'>\n\
         <rect width='100%' height='100%' fill='white'/>\n<text x='8' y='16'>{RATIO}</text>\n"
    );
    for mark in [1.0_f64, 2.0, 5.0, 10.0, 100.0, 1000.0] {
        let x = ORIGIN + DECADE * mark.log10();
        _ = writeln!(svg, "<path d='M{x:.0} 20V{height}' stroke='#ccc'/>");
        _ = writeln!(svg, "<text x='{x:.0}' y='16' text-anchor='middle'>{mark}</text>");
    }
    for (index, (title, ratio)) in ratios.iter().enumerate() {
        let (y, end) = ((index + 2) * LINE_HEIGHT, ORIGIN + DECADE * ratio.log10());
        let colour = if *ratio < 2.0 { "#c2571a" } else { "#2b6cb0" };
        _ = writeln!(
            svg,
            "<text x='{}' y='{y}' dy='4' text-anchor='end'>{title}</text>\
             <path d='M{ORIGIN} {y}H{end:.0}' stroke='{colour}' stroke-width='10'/>\
             <text x='{:.0}' y='{y}' dy='4'>{ratio}</text>",
            ORIGIN - 30.0,
            end.max(ORIGIN) + 4.0
        );
    }
    svg + "</svg>\n"
}

#[cfg(test)]
mod tests {
    use compat_tests::Kind;

    use super::*;

    #[test]
    fn a_measured_row_takes_its_place_in_its_tables_columns() {
        let page = |row| {
            format!("Text\n\n| Median | Heddle | {RATIO} | Spark |\n|--|--|--|--|\n{row}\n| B | 1 | 7 | |\n")
        };
        let mut table = Table::default();
        table.add("A & `a`", Kind::Stock, 12.0);
        table.add("A & `a`", Kind::Heddle, 4.0);
        let text = updated(&page("| A & `a` | 9 | 9 | |"), &table);
        assert_eq!(text, page("| A & `a` | 4 | 3 |  |"));
        let with_spark = page("| A & `a` | 9 | 9 | 9 |");
        assert_eq!(updated(&with_spark, &table), with_spark);
        let svg = plot(&text);
        assert!(svg.find(">B<").unwrap() < svg.find(">A &amp; a<").unwrap(), "{svg}");
    }
}
