//! The registry of diagnostic codes, which feeds `mapc explain` and the docs.

use super::Severity;

/// One kind of diagnostic.
#[derive(Debug, PartialEq)]
pub struct Explanation {
    /// Stable: `E` for an error, `W` for a warning or `N` for a note, then four digits.
    pub id: &'static str,
    pub title: &'static str,
    pub text: &'static str,
    /// A whole file that gives this diagnostic, and the same file corrected.
    pub failing: &'static str,
    pub corrected: &'static str,
}

/// The stable code of a diagnostic, such as `E0204`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Code(pub &'static Explanation);

impl Code {
    pub fn id(self) -> &'static str {
        self.0.id
    }

    pub fn severity(self) -> Severity {
        match self.id().as_bytes()[0] {
            b'E' => Severity::Error,
            b'W' => Severity::Warning,
            _ => Severity::Note,
        }
    }
}

/// Declares codes as constants of [`Code`], and lists them as `ALL`.
macro_rules! codes {
    ($($name:ident = $id:literal $title:literal, $text:literal, failing: $failing:expr, corrected: $corrected:expr;)*) => {
        impl super::Code {
            $(pub const $name: Self = Self(&super::Explanation {
                id: $id, title: $title, text: $text, failing: $failing, corrected: $corrected,
            });)*
        }
        pub const ALL: &[super::Code] = &[$(super::Code::$name),*];
    };
}

mod import;
mod names;
mod places;
mod run;
mod stages;
mod syntax;
mod types;
mod units;

impl Code {
    /// Takes `E0204`, `e0204` or `204`.
    pub fn named(name: &str) -> Option<Code> {
        let number = name.parse::<u16>().ok();
        Self::all().find(|code| {
            code.id().eq_ignore_ascii_case(name)
                || (number.is_some() && code.id()[1..].parse().ok() == number)
        })
    }

    pub fn all() -> impl Iterator<Item = Code> {
        [syntax::ALL, stages::ALL, names::ALL, types::ALL, units::ALL, places::ALL, import::ALL, run::ALL]
            .into_iter()
            .flatten()
            .copied()
    }
}
