//! A tour that needs no files and no connection.

mod digits;
mod network;
mod planning;
mod product;
mod training;

use anyhow::Result;
use serde_json::json;

use crate::console::{Report, Warnings};

pub fn demo(warnings: &mut Warnings) -> Result<Report> {
    let mut text = String::new();
    let digits = digits::classify(&mut text, warnings)?;
    let network = network::classify(&mut text, warnings)?;
    let product = product::large_product(&mut text, warnings)?;
    let json = json!({ "digits": digits, "network": network, "product": product });
    Ok(Report { text, json })
}
