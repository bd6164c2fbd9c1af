//! MATCH with its REDUCE. A pair that is not legal cannot be represented.

use super::{Aggregate, ColumnId, Expr, Input, Output, SortKey};

/// The items of a `reduce` that are more than a column or an aggregate follow in a `Derive` step.
#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    pub candidates: Input,
    pub pairing: Pairing,
    /// `where`: limits candidates before the nearest are chosen. May read the row.
    pub filter: Option<Expr>,
    /// Present when both sides have geometry that can be measured, and the kind is not `key`.
    pub geometry: Option<PairGeometry>,
    pub unmatched: Unmatched,
}

impl Match {
    /// Whether the result is just the pairs of a join, which can then carry the row's columns too.
    pub fn is_inner_join(&self) -> bool {
        let is_search = matches!(self.pairing, Pairing::Nearest { .. } | Pairing::OnKeepingCandidates { .. });
        !is_search && self.pairing.repeats_rows() && self.unmatched == Unmatched::Drop
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PairGeometry {
    pub row: ColumnId,
    pub candidate: ColumnId,
    pub metric: Metric,
    /// The pair's `distance` and `overlap`, computed only if something reads them.
    pub distance: ColumnId,
    pub overlap: ColumnId,
}

/// How lengths and areas are measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    /// CRS units times this factor.
    Plane {
        metres_per_unit: f64,
    },
    /// CRS units as they are: `metric=planar`.
    Units,
    /// The CRS is not visible. Measured as metres in the plane, once the script has checked that.
    AssumedMetres,
    Spheroid,
}

impl Metric {
    /// What one unit of the CRS measures, in the plane.
    pub fn unit(self) -> f64 {
        if let Self::Plane { metres_per_unit } = self { metres_per_unit } else { 1.0 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Unmatched {
    Keep,
    Drop,
    Reject(Output),
}

/// Distances are in the metric's unit: metres, or CRS units for `metric=planar`.
#[derive(Clone, Debug, PartialEq)]
pub enum Pairing {
    Nearest {
        k: u32,
        max_distance: Option<f64>,
        reduce: NearestReduce,
    },
    Within {
        max_distance: f64,
        reduce: Reduce,
    },
    Spatial {
        predicate: Predicate,
        reduce: Reduce,
    },
    /// `match key` and `match custom`.
    On {
        condition: Expr,
        reduce: Reduce,
    },
    /// `join=right` and `join=full`: a row per pair, then one per candidate that matched nothing.
    OnKeepingCandidates {
        condition: Expr,
    },
}

/// Reads "the row … the candidate".
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Predicate {
    Intersects,
    Contains,
    Inside,
}

impl Predicate {
    /// Its name in the OGC's standard.
    pub fn function(self) -> &'static str {
        match self {
            Self::Intersects => "ST_Intersects",
            Self::Contains => "ST_Contains",
            Self::Inside => "ST_Within",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum NearestReduce {
    Plain(Reduce),
    Idw(Idw),
}

/// After `None` and `First`, the candidate's columns, `distance` and `overlap` are columns of the
/// row, NULL in a row that was kept unmatched.
#[derive(Clone, Debug, PartialEq)]
pub enum Reduce {
    None,
    First { by: Vec<SortKey> },
    Agg(Vec<(ColumnId, Aggregate)>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Idw {
    /// Each expression is a `float` or a `float[]`.
    pub values: Vec<(ColumnId, Expr)>,
    pub aggregates: Vec<(ColumnId, Aggregate)>,
    pub power: f64,
    pub epsilon: f64,
}

/// A pairing's `reduce`, whatever its kind of match.
#[derive(Clone, Copy, Debug)]
pub enum Reduction<'a> {
    Plain(&'a Reduce),
    Idw(&'a Idw),
}

impl Pairing {
    pub fn reduction(&self) -> Reduction<'_> {
        match self {
            Self::Nearest { reduce: NearestReduce::Idw(idw), .. } => Reduction::Idw(idw),
            Self::Nearest { reduce: NearestReduce::Plain(reduce), .. }
            | Self::Within { reduce, .. }
            | Self::Spatial { reduce, .. }
            | Self::On { reduce, .. } => Reduction::Plain(reduce),
            Self::OnKeepingCandidates { .. } => Reduction::Plain(&Reduce::None),
        }
    }

    /// What follows `on`.
    pub fn condition(&self) -> Option<&Expr> {
        match self {
            Self::On { condition, .. } | Self::OnKeepingCandidates { condition } => Some(condition),
            Self::Nearest { .. } | Self::Within { .. } | Self::Spatial { .. } => None,
        }
    }

    pub fn aggregates(&self) -> &[(ColumnId, Aggregate)] {
        match self.reduction() {
            Reduction::Plain(Reduce::Agg(aggregates)) | Reduction::Idw(Idw { aggregates, .. }) => aggregates,
            Reduction::Plain(Reduce::None | Reduce::First { .. }) => &[],
        }
    }

    /// Whether one row can become several.
    pub fn repeats_rows(&self) -> bool {
        matches!(self.reduction(), Reduction::Plain(Reduce::None))
            && !matches!(self, Self::Nearest { k: 1, .. })
    }
}
