//! Shifts between datums.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Crs;

/// As `+towgs84=` has them: three translations in metres, three rotations of the position vector in
/// arc seconds, and a scale in parts per million.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Helmert(pub [f64; 7]);

impl Helmert {
    pub fn is_zero(self) -> bool {
        self == Self::default()
    }
}

/// This shift, and then the other one backwards. Rotations are small enough to be added.
impl std::ops::Sub for Helmert {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] - other.0[at]))
    }
}

impl fmt::Display for Helmert {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let count = if self.0[3..] == [0.0; 4] { 3 } else { 7 };
        // Converting units leaves noise in the last digits.
        let texts: Vec<_> =
            self.0[..count].iter().map(|it| ((it * 1e9).round() / 1e9 + 0.0).to_string()).collect();
        out.write_str(&texts.join(","))
    }
}

/// How one run goes between two CRSs, in either direction.
#[derive(Clone, Debug, PartialEq)]
pub struct DatumShift {
    pub from: Crs,
    pub to: Crs,
    pub(crate) method: ShiftMethod,
    /// The two CRSs as PROJ strings that leave PROJ no choice, where it would have one.
    pub(crate) pinned: Option<[String; 2]>,
    /// Longitudes and latitudes at which a server's own choice can be compared with that.
    pub(crate) probes: Vec<(f64, f64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ShiftMethod {
    SameDatum,
    /// Longitudes and latitudes are taken as they are.
    Unknown,
    Known {
        /// Such as `OSGB36 to WGS 84 (6)`.
        name: String,
        /// In metres.
        accuracy: Option<f64>,
        /// How many of the rows that were looked at lie outside the area that it was made for.
        rows_outside: u64,
    },
}
