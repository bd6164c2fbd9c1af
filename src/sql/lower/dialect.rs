//! What the lowering asks of an engine.

use super::matching::{Interpolation, Pairs, Search};
use super::{Lowering, Query, Routines, Rows};
use crate::ir::ColumnId;
use crate::plan::{Capabilities, Choice, Index, Scan};
use crate::sql::tree::{Sql, sql};

pub trait Lower: Interpolation {
    fn capabilities(&self) -> Capabilities;

    fn forms(&self) -> &'static Forms;

    fn routines(&self) -> &dyn Routines {
        unreachable!("the checker refuses what needs a routine")
    }

    /// The settings that the script runs under.
    fn set_up(&self, lowering: &mut Lowering);

    /// The UTC time at which the run began.
    fn run_start(&self, lowering: &mut Lowering) -> Sql;

    /// Runs the `statement` that stores `rows`.
    fn store(&self, lowering: &mut Lowering, comment: &str, statement: Sql, _rows: &Rows) {
        lowering.execute(comment, statement);
    }

    /// Readies a work table for a join on `columns`.
    fn analyze(&self, _lowering: &mut Lowering, _rows: &Rows, _columns: &[ColumnId]) {}

    /// Values of any type, as one text.
    fn message(&self, pieces: &[Sql]) -> Sql {
        sql!("concat($1)"; Sql::join(pieces, ",\n  "))
    }

    /// `None` if its data records no CRS.
    fn recorded_crs(&self) -> Option<RecordedCrs> {
        None
    }

    /// Has the `query` of a scan keep at least the rows whose `geom` may be in the scan's area, or is impossible.
    /// `near` is the other side of the match that it is read for.
    fn narrow(
        &self,
        _: &mut Lowering,
        _scan: &Scan,
        _query: &mut Query,
        _geom: ColumnId,
        _near: Option<&Rows>,
    ) {
    }

    /// Checks and repairs the rows of a scan that is not read in place.
    fn copy(
        &self,
        lowering: &mut Lowering,
        scan: &Scan,
        rows: Rows,
        geom: Option<ColumnId>,
        srid: Option<ColumnId>,
    ) -> Rows {
        lowering.checked(scan, rows, geom, srid)
    }

    /// A query with a row for each part of `whole`; and the part and its number.
    fn parts(&self, lowering: &mut Lowering, rows: &Rows, whole: ColumnId) -> (Query, [Sql; 2]);

    /// Carries out a strategy that is the engine's own.
    fn find_pairs(&self, lowering: &mut Lowering, search: &mut Search, choice: &Choice) -> Pairs;

    /// Readies the two sides for a join on the search's conditions.
    fn prepare_join(&self, _lowering: &mut Lowering, _search: &mut Search, _index: Option<Index>) {}

    /// Undoes the settings of a match, once its result is stored.
    fn end_match(&self, _lowering: &mut Lowering, _choice: &Choice) {}

    /// The same rows, computed side by side in `slices` by the integer column `by`.
    fn in_slices(&self, _lowering: &mut Lowering, rows: Rows, _by: ColumnId, _slices: usize) -> Rows {
        rows
    }
}

/// Templates that tell whether data is in metres, in a CRS that was not visible.
pub struct RecordedCrs {
    /// The CRS of the geometry `$1`, as text.
    pub of_geometry: &'static str,
    /// The same text for a CRS that is known.
    pub of_crs: fn(&crate::crs::Crs) -> String,
    /// Joins a catalog, as `k`, on `s.crs`.
    pub catalog: &'static str,
    pub is_in_ground_metres: &'static str,
}

/// `form!(lowering, name, values…)` fills in the dialect's form of that name.
macro_rules! form {
    ($holder:expr, $name:ident $(, $value:expr)*) => {{
        use $crate::sql::tree::Sql;
        Sql::parse($holder.dialect.forms().$name).fill(&[$(Sql::from(&$value)),*])
    }};
}
pub(crate) use form;

macro_rules! forms {
    ($($(#[$doc:meta])* $name:ident: $ty:ty = $usual:expr,)+) => {
        /// An engine's habits, and its templates over `$1`, `$2` and so on.
        pub struct Forms {
            $($(#[$doc])* pub $name: $ty,)+
        }

        impl Forms {
            pub const USUAL: Self = Self { $($name: $usual,)+ };
        }
    };
}

type Template = &'static str;

forms! {
    /// Text that sorts by code point; and the result of such texts, which must not pass that on.
    collated: Template = "$1",
    uncollated: Template = "$1",
    /// What is equal where the language calls two values equal.
    geometry_key: Template = "ST_Normalize($1)",
    json_key: Template = "$1",
    /// The geometry that the engine's own functions take.
    native_geometry: Template = "$1",
    /// The `$2`-th of the list `$1`.
    item: Template = "($1)[$2]",
    /// The list of `$2` for each `_item` of the list `$1`.
    each_item: Template = "list_transform($1, lambda _item: $2)",
    no_items: Template = "ARRAY[]",
    /// A NULL of no type, as a table can hold it.
    stored_null: Template = "$1",
    to_json: Template = "to_json($1)",
    /// The digits `$1` as the type `$2`, if they fit.
    decimal_or_null: Template = "try_cast($1 AS $2)",
    /// The sum `$1` of the floats `$2`, which fails if it overflows.
    float_sum: Template = "($1)",
    /// A group's values `$2`, lowest first. `$1` may be `DISTINCT`, and `$3` is the filter.
    sorted_values: Template = "array_agg($1$2 ORDER BY $2)$3",
    /// The union of a group's shapes `$1`, in the order `$2`, with the filter `$3`.
    union_of_group: Template = "@settle_parts(ST_Union(array_agg($1 ORDER BY $2)$3))",
    /// A group's only value.
    only_value: Template = "min($1)",
    /// A group's texts `$1` in the order `$2`, with commas.
    listing: Template = "string_agg($1, ', ' ORDER BY $2)",
    /// The box of a group's shapes.
    extent: Template = "ST_Extent($1)",
    /// The geometry `$1` with the SRID `$2`, where geometry has one.
    labelled: Template = "$1",
    /// The geometry `$1`, from the CRS that it records, in the CRS `$2`.
    from_unseen_crs: Template = "ST_Transform($1, $2, true)::geometry",
    /// The geometry `$1`, from the CRS `$2`, in the one that has the SRID `$3`.
    to_unseen_crs: Template = "ST_Transform($1, $2, true)::geometry",
    area: Template = "ST_Area($1)",
    length: Template = "(ST_Length($1) + ST_Perimeter($1))",
    /// Where one of the two is a single point, and neither is empty.
    distance_to_point: Template = "ST_Distance($1, $2)",
    /// The columns of a whole row.
    spread: Template = "($1).*",
    /// Keeps a query from being merged into the next, which would evaluate its expressions once for each use, and
    /// on rows that it removes. Without one, rows are stored between two conditions.
    fence: Option<Template> = None,
    /// One number that sorts as the two whole numbers do.
    paired_keys: Option<Template> = None,
    /// Its spatial join compares all pairs if it has a second condition.
    joins_on_one_condition: bool = false,
    /// It is slow to carry lists through a grouping.
    fetches_lists_late: bool = false,
    /// Raw SQL in a value can make several rows of one.
    multiplies_rows: bool = true,
    /// Its tables can hold edges that are great circles.
    has_geography: bool = false,
    /// Its work tables and routines would outlive the script.
    must_drop: bool = true,
}
