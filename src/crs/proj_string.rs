//! PROJ's short form of a CRS, such as `+proj=utm +zone=33 +ellps=GRS80`.

use super::{CrsKind, Helmert};

/// The projections that are made for a region, where their units are close to ground lengths.
const REGIONAL: &[&str] = &[
    "aea",
    "aeqd",
    "alsk",
    "bonne",
    "cass",
    "col_urban",
    "eqdc",
    "etmerc",
    "gnom",
    "gs48",
    "gs50",
    "gstmerc",
    "imw_p",
    "krovak",
    "labrd",
    "laea",
    "lcc",
    "lcca",
    "leac",
    "nzmg",
    "omerc",
    "ortho",
    "poly",
    "rouss",
    "somerc",
    "stere",
    "sterea",
    "tmerc",
    "tpeqd",
    "ups",
    "utm",
];

#[derive(Clone, Copy)]
pub struct ProjString<'a>(pub &'a str);

impl<'a> ProjString<'a> {
    pub fn value(self, name: &str) -> Option<&'a str> {
        self.0
            .split_whitespace()
            .find_map(|word| word.strip_prefix('+')?.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn is_regional(self) -> bool {
        self.value("proj").is_some_and(|projection| REGIONAL.contains(&projection))
    }

    /// `None` where the string alone does not tell.
    pub fn kind(self) -> Option<CrsKind> {
        let metres_per_unit = match (self.value("to_meter"), self.value("units")) {
            (Some(factor), _) => factor.parse().ok(),
            (None, Some("m")) => Some(1.0),
            (None, Some("ft")) => Some(0.3048),
            (None, Some("us-ft")) => Some(1200.0 / 3937.0),
            (None, _) => None,
        };
        match self.value("proj")? {
            "geocent" => None,
            "longlat" if self.value("pm").is_none() => Some(CrsKind::LonLat),
            _ if self.is_regional() => Some(CrsKind::Projected { metres_per_unit: metres_per_unit? }),
            _ => Some(CrsKind::Distorted),
        }
    }

    /// The shift to WGS 84 that the string carries.
    pub fn to_wgs84(self) -> Option<Helmert> {
        let mut shift = Helmert::default();
        for (parameter, text) in shift.0.iter_mut().zip(self.value("towgs84")?.split(',')) {
            *parameter = text.parse().ok()?;
        }
        Some(shift)
    }

    /// The same coordinates, on a datum that is `shift` away from WGS 84, or on none.
    pub fn shifted(self, shift: Option<Helmert>) -> String {
        let word = |word: &'a str| match word.split_once('=').unwrap_or((word, "")) {
            ("+datum", "WGS84") => Some("+ellps=WGS84"),
            ("+datum", "NAD83") => Some("+ellps=GRS80"),
            ("+datum", "NAD27") => Some("+ellps=clrk66"),
            ("+towgs84" | "+no_defs" | "+vunits" | "+geoidgrids", _) => None,
            _ => Some(word),
        };
        let words: Vec<_> = self.0.split_whitespace().filter_map(word).collect();
        words.join(" ") + &shift.map(|shift| format!(" +towgs84={shift}")).unwrap_or_default()
    }
}
