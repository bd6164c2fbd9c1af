//! Says which datum shifts a run or a script uses.

use serde_json::{Value, json};

use super::console::counted;
use crate::crs::{DatumShift, ShiftMethod};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::Program;

pub fn lines(shifts: &[DatumShift]) -> Vec<String> {
    let line = |shift: &DatumShift| {
        let ShiftMethod::Known { name, accuracy, .. } = &shift.method else { return None };
        let accuracy =
            accuracy.map_or("of unknown accuracy".into(), |metres| format!("accurate to {metres} m"));
        Some(format!("datum shift: {name}, {accuracy}"))
    };
    let mut lines: Vec<_> = shifts.iter().filter_map(line).collect();
    lines.sort();
    lines.dedup();
    lines
}

pub fn as_json(shifts: &[DatumShift]) -> Value {
    let entry = |shift: &DatumShift| {
        let (name, accuracy) = match &shift.method {
            ShiftMethod::SameDatum => return None,
            ShiftMethod::Unknown => (None, None),
            ShiftMethod::Known { name, accuracy, .. } => (Some(name), *accuracy),
        };
        Some(
            json!({ "from": shift.from.name(), "to": shift.to.name(), "name": name, "accuracy_m": accuracy }),
        )
    };
    shifts.iter().filter_map(entry).collect()
}

pub fn warnings(shifts: &[DatumShift], program: &Program) -> Vec<Diagnostic> {
    let warning = |DatumShift { from, to, method, .. }: &DatumShift| {
        let between = format!("between {} and {}", from.name(), to.name());
        let (message, label) = match method {
            ShiftMethod::Unknown => (
                format!("no datum shift is known {between}"),
                "places may be off by hundreds of metres".into(),
            ),
            ShiftMethod::Known { name, rows_outside: rows @ 1.., .. } => (
                format!(
                    "no datum shift {between} was made for where {}",
                    counted(*rows, "row lies", "rows lie")
                ),
                format!("`{name}` is used there too, with unknown accuracy"),
            ),
            _ => return None,
        };
        let source = [from, to]
            .into_iter()
            .find_map(|crs| program.sources.iter().find(|source| source.crs() == Some(crs)));
        let span = source.map(|source| source.span).or(program.mappings.first().map(|mapping| mapping.span));
        let warning = Diagnostic::new(Code::NO_DATUM_SHIFT, span?, message).label(label);
        Some(warning.help("check `crs=`, or state the shift in it with `+towgs84=`"))
    };
    shifts.iter().filter_map(warning).collect()
}
