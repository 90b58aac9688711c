//! The results, as a Markdown table of medians.

use std::sync::Once;

/// Passes a scenario's row on, the first with the table's head.
pub fn show(row: &str) {
    static HEAD: Once = Once::new();
    HEAD.call_once(|| {
        println!("| Work | etcd-usher | Bare etcd, or etcdctl | Difference | Ratio |\n|---|---|---|---|---|")
    });
    println!("{row}");
}

/// Measures each side in turn, `BENCH_RUNS` times.
pub fn compare<T>(work: &str, unit: &str, sides: &[T], mut measure: impl FnMut(&T) -> f64) {
    let mut samples = vec![Vec::new(); sides.len()];
    for _ in 0..super::setting("BENCH_RUNS", 21) {
        sides.iter().zip(&mut samples).for_each(|(side, samples)| samples.push(measure(side)));
    }
    let cells: Vec<Cell> = samples.into_iter().map(Cell::of).collect();
    print(work, unit, &cells[0], cells.get(1));
}

/// A figure that is measured once.
pub fn row(work: &str, unit: &str, usher: f64, bare: Option<f64>) {
    print(work, unit, &Cell::of(vec![usher]), bare.map(|bare| Cell::of(vec![bare])).as_ref());
}

struct Cell {
    median: f64,
    quartiles: Option<(f64, f64)>,
}

impl Cell {
    fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let quarter = |count: usize| samples[(samples.len() - 1) * count / 4];
        Self { median: quarter(2), quartiles: (samples.len() > 1).then(|| (quarter(1), quarter(3))) }
    }

    fn text(&self, unit: &str) -> String {
        let spread = self.quartiles.map(|(low, high)| format!(" ({} to {})", round(low), round(high)));
        format!("{} {unit}{}", round(self.median), spread.unwrap_or_default())
    }
}

fn print(work: &str, unit: &str, usher: &Cell, bare: Option<&Cell>) {
    let against = bare.map_or("| |".into(), |bare| {
        let sign = if usher.median < bare.median { "-" } else { "+" };
        let (difference, ratio) = (round((usher.median - bare.median).abs()), usher.median / bare.median);
        format!("{} | {sign}{difference} {unit} | {ratio:.2}", bare.text(unit))
    });
    println!("| {work} | {} | {against} |", usher.text(unit));
}

fn round(number: f64) -> String {
    match number.abs() {
        0.0 | 10.0.. => format!("{number:.0}"),
        1.0.. => format!("{number:.1}"),
        _ => format!("{number:.2}"),
    }
}
