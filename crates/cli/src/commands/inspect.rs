//! `inspect`, which describes a plan, a key or a ciphertext.

use std::path::Path;

use anyhow::Result;
use cipherblas::{FileKind, Limits};
use cipherblas_formula::names::listed;
use serde_json::json;

use super::stages;
use crate::console::Report;
use crate::files::{load, open_kept};

pub fn inspect(path: &Path, limits: Limits) -> Result<Report> {
    let info = load(path, |file| cipherblas::inspect(file, limits))?;
    let mut lines = vec![format!(
        "{}: a {} of {} bytes, format version {}; all checksums hold",
        path.display(),
        info.kind,
        info.bytes,
        info.version
    )];
    lines.extend(info.plan.as_ref().map(ToString::to_string));
    if info.plan.is_none() {
        lines.push(format!("  plan   {}", info.plan_fingerprint));
    }
    lines.extend(info.key_fingerprint.map(|key| format!("  key    {key}")));
    if let Some(shape) = &info.shape {
        let content = info
            .operand
            .as_ref()
            .map_or("the result".into(), |name| format!("the operand {name}"));
        lines.push(format!("  holds  {content}, of shape {shape:?}"));
    }
    if let Some((part, total)) = info.part.as_ref().zip(info.blocks) {
        lines.push(format!("  blocks {part:?} of {total}"));
    }
    if !info.columns.is_empty() {
        lines.push(format!("  names  {}", listed(&info.columns)));
    }

    // A pipe has been used up by now.
    let kept = (info.kind == FileKind::Kept && path.is_file())
        .then(|| open_kept(path))
        .transpose()?;
    lines.extend(kept.as_ref().map(ToString::to_string));
    let mut json = info.plan.as_ref().map_or(json!({}), stages::plan_json);
    json["kind"] = info.kind.to_string().into();
    json["version"] = info.version.into();
    json["file_bytes"] = info.bytes.into();
    json["plan"] = info.plan_fingerprint.to_string().into();
    json["key"] = info.key_fingerprint.map(|key| key.to_string()).into();
    json["operand"] = info.operand.into();
    json["shape"] = info.shape.into();
    json["columns"] = info.columns.into();
    json["blocks"] = info.blocks.into();
    json["part"] = info.part.map(|part| [part.start, part.end]).into();
    if let Some(kept) = kept {
        let declared = kept.declared().or_else(|_| kept.first().declared()).ok();
        json["shape"] = declared
            .as_ref()
            .map(|declared| declared.bounds.shape.clone())
            .into();
        json["columns"] = declared
            .map(|declared| declared.columns.to_vec())
            .unwrap_or_default()
            .into();
        json["blocks"] = kept.blocks().into();
        json["kept"] = json!({
            "parts": kept.parts(),
            "multiplications_left": kept.multiplications_left(),
            "terms": kept.terms(),
            "partial_sum": kept.is_partial_sum(),
        });
    }
    Ok(Report {
        text: lines.join("\n"),
        json,
    })
}
