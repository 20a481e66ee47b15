//! The cheapest method for each shape of the grid, as an SVG file.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use crate::report::units;
use crate::svg::{self, Area};

pub const ROWS: [usize; 5] = [1, 16, 128, 1024, 4096];
pub const SIDES: [usize; 5] = [8, 64, 256, 1024, 4096];
const TITLES: [&str; 2] = ["x @ w, with w plain", "x @ y, with both encrypted"];

// Lengths in pixels.
const CELL_WIDTH: i32 = 84;
const CELL_HEIGHT: i32 = 46;
const GRID_WIDTH: i32 = CELL_WIDTH * SIDES.len() as i32;
const GRID_HEIGHT: i32 = CELL_HEIGHT * ROWS.len() as i32;
const LEFT_MARGIN: i32 = 60;
const RIGHT_MARGIN: i32 = 20;
const TOP_MARGIN: i32 = 40;
const BOTTOM_MARGIN: i32 = 60;

pub struct Cell {
    pub winner: String,
    pub seconds: f64,
}

/// Light colours that stay apart under the common kinds of colour blindness.
fn colour(method: &str) -> RGBColor {
    match method {
        "CP-MM" => RGBColor(0x77, 0xaa, 0xdd),
        "polynomial" => RGBColor(0xee, 0xdd, 0x88),
        "diagonal" => RGBColor(0x44, 0xbb, 0x99),
        "bicyclic" => RGBColor(0xff, 0xaa, 0xbb),
        "CC-MM" => RGBColor(0x99, 0xdd, 0xff),
        "tensor" => RGBColor(0xee, 0x88, 0x66),
        _ => RGBColor(0xdd, 0xdd, 0xdd),
    }
}

/// The cells come row by row, first for a plain right factor and then for an encrypted one.
pub fn draw(cells: &[&Cell]) -> Result<String> {
    let width = (LEFT_MARGIN + GRID_WIDTH + RIGHT_MARGIN) * TITLES.len() as i32;
    let height = TOP_MARGIN + GRID_HEIGHT + BOTTOM_MARGIN;
    svg::picture(width as u32, height as u32, |area| {
        let panels = area.split_evenly((1, TITLES.len()));
        let grids = cells.chunks(ROWS.len() * SIDES.len());
        for ((panel, title), cells) in panels.iter().zip(TITLES).zip(grids) {
            let grid = panel.margin(TOP_MARGIN, BOTTOM_MARGIN, LEFT_MARGIN, RIGHT_MARGIN);
            draw_axes(panel, title)?;
            draw_cells(&grid, cells)?;
        }
        Ok(())
    })
}

fn draw_axes(panel: &Area, title: &str) -> Result<()> {
    let label = |text: &str, x, y| panel.draw_text(text, &svg::label(HPos::Center), (x, y));
    let middle = LEFT_MARGIN + GRID_WIDTH / 2;
    let bottom = TOP_MARGIN + GRID_HEIGHT;
    panel.draw_text(title, &svg::title(HPos::Center), (middle, TOP_MARGIN / 2))?;

    label("rows", LEFT_MARGIN / 2, TOP_MARGIN - 8)?;
    for (row, rows) in (0..).zip(ROWS) {
        let y = TOP_MARGIN + row * CELL_HEIGHT + CELL_HEIGHT / 2;
        label(&rows.to_string(), LEFT_MARGIN / 2, y)?;
    }
    for (column, side) in (0..).zip(SIDES) {
        let x = LEFT_MARGIN + column * CELL_WIDTH + CELL_WIDTH / 2;
        label(&side.to_string(), x, bottom + BOTTOM_MARGIN / 4)?;
    }
    let caption = "inner dimension, and columns of the result";
    Ok(label(caption, middle, bottom + BOTTOM_MARGIN * 2 / 3)?)
}

fn draw_cells(grid: &Area, cells: &[&Cell]) -> Result<()> {
    let areas = grid.split_evenly((ROWS.len(), SIDES.len()));
    for (area, cell) in areas.iter().zip(cells) {
        area.margin(0, 1, 0, 1).fill(&colour(&cell.winner))?;
        for (third, line) in [(1, &cell.winner), (2, &units::seconds(cell.seconds))] {
            let place = (CELL_WIDTH / 2, CELL_HEIGHT * third / 3);
            area.draw_text(line, &svg::label(HPos::Center), place)?;
        }
    }
    Ok(())
}

#[test]
fn each_panel_has_a_cell_for_every_shape() {
    let [plain, encrypted] = ["CP-MM", "bicyclic"].map(|winner| Cell {
        winner: winner.into(),
        seconds: 0.5,
    });
    let shapes = ROWS.len() * SIDES.len();
    let svg = draw(&[vec![&plain; shapes], vec![&encrypted; shapes]].concat()).unwrap();
    for part in ["CP-MM", "#77AADD", "bicyclic", "#FFAABB"] {
        assert_eq!(svg.matches(part).count(), shapes, "{part}");
    }
}
