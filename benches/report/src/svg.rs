//! What the pictures for the docs share.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

/// A part of a picture, in pixels from its top left corner.
pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// The SVG file of what `draw` puts on a white ground of this size.
pub fn picture(width: u32, height: u32, draw: impl FnOnce(&Area) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
        area.fill(&WHITE)?;
        draw(&area)?;
        area.present()?;
    }
    Ok(svg)
}

/// Text that has its left end, its middle or its right end at the point where it is drawn.
pub fn label(anchor: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", 15)).pos(Pos::new(anchor, VPos::Center))
}

/// A larger and bold [`label`].
pub fn title(anchor: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", 17, FontStyle::Bold)).pos(Pos::new(anchor, VPos::Center))
}
