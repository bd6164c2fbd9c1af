//! The working CRS, and what lengths mean in it.

use crate::check::Checker;
use crate::check::declared::constants::Constant;
use crate::crs::{Crs, CrsKind};
use crate::diagnostics::{Code, Diagnostic};
use crate::ir::{ColumnId, Metric};
use crate::syntax::ast::{Expr, ExprKind};
use crate::text::Span;

/// What is known of the CRS that some geometry is in.
#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    Known(Crs),
    /// The data records none. Holds the error that needing one gives.
    Missing(Box<Diagnostic>),
    Unseen,
    /// Its mistake is reported.
    Mistaken,
}

impl Frame {
    pub fn crs(&self) -> Option<&Crs> {
        if let Self::Known(crs) = self { Some(crs) } else { None }
    }

    /// The CRS, if its unit is known not to be the ground metre.
    pub fn not_metres(&self) -> Option<&Crs> {
        self.crs().filter(|crs| crs.kind != CrsKind::Projected { metres_per_unit: 1.0 })
    }
}

/// Such as "EPSG:4326 is in degrees".
pub fn unit_sentence(crs: &Crs) -> String {
    let name = crs.name();
    match crs.kind {
        CrsKind::LonLat => format!("{name} is in degrees"),
        CrsKind::Distorted => format!("the units of {name} are not ground metres"),
        CrsKind::Projected { metres_per_unit } if (metres_per_unit - 0.3048).abs() < 1e-4 => {
            format!("{name} is in feet")
        }
        CrsKind::Projected { metres_per_unit } => format!("the unit of {name} is {metres_per_unit} m"),
    }
}

impl Checker<'_> {
    pub fn working_frame(&self) -> Frame {
        self.current.frame.clone().unwrap_or_else(|| {
            let error =
                Diagnostic::new(Code::MISSING_CRS, self.current.name, "this mapping's geometry has no CRS");
            let help =
                "say which CRS its coordinates are in, with a line such as `crs EPSG:4326` above the mapping";
            Frame::Missing(Box::new(error.label("makes geometry from a source that has none").help(help)))
        })
    }

    /// Whether a relation's `geom` can be brought into the working CRS, which the first one sets.
    pub fn admit_geometry(&mut self, id: ColumnId, frame: &Frame) -> bool {
        match (&*self.current.frame.get_or_insert_with(|| frame.clone()), frame) {
            (Frame::Missing(_), Frame::Missing(error)) => {
                self.current.also_missing.push(Diagnostic::clone(error))
            }
            (Frame::Known(Crs { epsg: Some(code), .. }), Frame::Missing(error)) if *code != 4326 => {
                let help = format!(
                    "add `crs=EPSG:{code}` if it is stored in the working CRS, or `crs=EPSG:4326` for longitude and latitude"
                );
                self.unusable.insert(id, Diagnostic::clone(error).help(help));
                return false;
            }
            (Frame::Missing(error), _) | (_, Frame::Missing(error)) => {
                self.unusable.insert(id, Diagnostic::clone(error));
                return false;
            }
            _ => {}
        }
        true
    }

    pub fn use_column(&mut self, id: ColumnId) {
        if let Some(error) = self.unusable.get(&id) {
            self.report(error.clone());
        }
    }

    /// Reports the sources whose CRS is needed at `span`, and is not recorded.
    pub fn need_crs(&mut self, span: Span) {
        if let Frame::Missing(error) = self.working_frame() {
            for error in std::iter::once(*error).chain(std::mem::take(&mut self.current.also_missing)) {
                self.report(error.also(span, "needed here"));
            }
        }
    }

    /// How the stage or call at `span` measures ground metres.
    pub fn metric(&mut self, span: Span) -> Metric {
        self.need_crs(span);
        match self.current.frame.as_ref().and_then(Frame::crs).map(|crs| crs.kind) {
            Some(CrsKind::Projected { metres_per_unit }) => Metric::Plane { metres_per_unit },
            Some(CrsKind::LonLat | CrsKind::Distorted) => Metric::Spheroid,
            None => Metric::AssumedMetres,
        }
    }

    /// A setting's length: in metres, or in CRS units if `planar` is where `metric=planar` stands.
    pub fn length(&mut self, expr: &Expr, setting: &str, planar: Option<Span>) -> Option<f64> {
        let value = self.constant(expr)?;
        let frame = self.working_frame();
        let length = match (&value, value.number(), planar, frame.not_metres()) {
            (&Constant::Length(metres), _, Some(planar), Some(crs)) if metres != 0.0 => {
                let message = format!("`metric=planar` measures in CRS units, and {}", unit_sentence(crs));
                let error =
                    Diagnostic::new(Code::MIXED_UNITS, expr.span, message).label("a length on the ground");
                let help = "remove `metric=planar`, or give a bare number of CRS units";
                return self.fail(error.also(planar, "asks for CRS units").help(help));
            }
            (&Constant::Length(metres), _, planar, _) => {
                self.current.assumes_metres |= planar.is_some() && frame == Frame::Unseen;
                metres
            }
            (_, Some(number), None, Some(crs)) if number > 0.0 => {
                let message = format!("`{setting}` needs a unit, because {}", unit_sentence(crs));
                let error =
                    Diagnostic::new(Code::NEEDS_UNIT, expr.span, message).label("metres, or CRS units?");
                let error =
                    error.help(format!("write `{number}m` for metres, or add `metric=planar` for CRS units"));
                let title = format!("Change to `{number}m`");
                return self.fail(match &expr.kind {
                    // No search spans whole degrees, but feet or a fraction of a degree may be meant.
                    ExprKind::Number(_) if crs.kind == CrsKind::LonLat && number >= 10.0 => {
                        error.fix(title, expr.span, format!("{number}m"))
                    }
                    ExprKind::Number(_) => error.suggest(title, expr.span, format!("{number}m")),
                    _ => error,
                });
            }
            (_, Some(number), ..) => number,
            _ => return self.wrong_value(expr, "a length, such as `50m`", &value),
        };
        if length < 0.0 {
            return self.fail(Diagnostic::new(
                Code::BAD_SETTING,
                expr.span,
                format!("`{setting}` cannot be negative"),
            ));
        }
        Some(length)
    }

    /// How many metres a CRS unit is, for the metres at `span` that are given to the function at `call`.
    pub fn metres_per_unit(&mut self, span: Span, call: Span) -> f64 {
        self.need_crs(call);
        match self.working_frame() {
            Frame::Known(Crs { kind: CrsKind::Projected { metres_per_unit }, .. }) => return metres_per_unit,
            Frame::Known(crs) => {
                let function = self.texts.slice(call);
                let message = format!("`{function}` works in CRS units, and {}", unit_sentence(&crs));
                let error = Diagnostic::new(Code::MIXED_UNITS, span, message).label("this is in metres");
                let help = "work in a projected CRS for your area, with a line such as `crs EPSG:25833`; \
                            `match within`, `distance`, `length()` and `area()` give metres in any CRS";
                self.report(error.also(call, "takes CRS units").help(help));
            }
            Frame::Unseen => self.current.assumes_metres = true,
            Frame::Missing(_) | Frame::Mistaken => {}
        }
        1.0
    }

    /// Refuses to compare or add metres and CRS units, unless they are the same.
    pub fn check_same_units(&mut self, metres: Span, crs_units: Span) {
        let frame = self.working_frame();
        self.current.assumes_metres |= frame == Frame::Unseen;
        if let Some(crs) = frame.not_metres() {
            let message = format!("this mixes metres with CRS units, and {}", unit_sentence(crs));
            let error = Diagnostic::new(Code::MIXED_UNITS, metres, message).label("in metres");
            let help = "measure with `distance`, `length()` or `area()`, which give metres in any CRS";
            self.report(error.also(crs_units, "in CRS units").help(help));
        }
    }
}
