//! Text that a spreadsheet would run as a formula gets a `'` in front, which mapc's reader takes off again.

use crate::catalog::FORMULA_STARTS;
use crate::sql::tree::{Sql, sql};

/// Signed numbers and a lone sign stay as they are.
pub const HARMLESS: &str = "[+-]([0-9.,]+([eE][+-]?[0-9]+)?)?";

/// `is_harmful` is whether `text` is other than [`HARMLESS`].
pub fn defused(text: &str, is_harmful: String) -> Sql {
    let (text, starts) = (Sql::raw(text), Sql::list(FORMULA_STARTS.map(|start| start as u32)));
    sql!("CASE WHEN ascii(ltrim($text, '''')) IN ($starts) AND $1 THEN '''' || $text ELSE $text END";
        Sql::raw(is_harmful), text, starts)
}
