//! The cheapest method for each shape of the grid, as an SVG file.

use std::fmt::{self, Write};

use crate::report::units;

pub const ROWS: [usize; 5] = [1, 16, 128, 1024, 4096];
pub const SIDES: [usize; 5] = [8, 64, 256, 1024, 4096];

const WIDTH: usize = 84;
const HEIGHT: usize = 46;
const PANEL: usize = 70 + WIDTH * SIDES.len();

/// Light colours that stay apart under the common kinds of colour blindness.
const COLOURS: [(&str, &str); 6] = [
    ("CP-MM", "#77aadd"),
    ("polynomial", "#eedd88"),
    ("diagonal", "#44bb99"),
    ("bicyclic", "#ffaabb"),
    ("CC-MM", "#99ddff"),
    ("tensor", "#ee8866"),
];

pub struct Cell {
    pub winner: String,
    pub seconds: f64,
}

/// The cells come row by row, first for a plain right factor and then for an encrypted one.
pub fn draw<'a>(mut cells: impl Iterator<Item = &'a Cell>) -> Result<String, fmt::Error> {
    let (width, height) = (2 * PANEL + 20, 100 + HEIGHT * ROWS.len());
    let (mut boxes, mut words) = (String::new(), String::new());
    let mut text =
        |x: usize, y: usize, text: &str| writeln!(words, r#"<text x="{x}" y="{y}">{text}</text>"#);
    for (panel, title) in ["x @ w, with w plain", "x @ y, with both encrypted"]
        .into_iter()
        .enumerate()
    {
        let (left, top) = (panel * PANEL + 70, 40);
        let (middle, bottom) = (left + WIDTH * SIDES.len() / 2, top + HEIGHT * ROWS.len());
        text(
            middle,
            24,
            &format!(r#"<tspan font-weight="bold">{title}</tspan>"#),
        )?;
        text(
            middle,
            bottom + 44,
            "inner dimension, and columns of the result",
        )?;
        text(left - 30, top - 4, "rows")?;
        for (column, side) in SIDES.iter().enumerate() {
            text(
                left + column * WIDTH + WIDTH / 2,
                bottom + 20,
                &side.to_string(),
            )?;
        }
        for (row, rows) in ROWS.iter().enumerate() {
            let y = top + row * HEIGHT;
            text(left - 30, y + 28, &rows.to_string())?;
            for (x, cell) in (left..).step_by(WIDTH).take(SIDES.len()).zip(&mut cells) {
                let colour = COLOURS
                    .iter()
                    .find(|(kind, _)| *kind == cell.winner)
                    .map_or("#dddddd", |of| of.1);
                writeln!(
                    boxes,
                    r#"<rect x="{x}" y="{y}" width="{WIDTH}" height="{HEIGHT}" fill="{colour}" stroke="white"/>"#
                )?;
                text(x + WIDTH / 2, y + 20, &cell.winner)?;
                text(x + WIDTH / 2, y + 37, &units::seconds(cell.seconds))?;
            }
        }
    }
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" text-anchor="middle">
<rect width="{width}" height="{height}" fill="white"/>
{boxes}{words}</svg>
"#
    ))
}
