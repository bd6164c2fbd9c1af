//! Numbers as people write them.

/// What the values of a column are, when read with one decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numbers {
    pub fraction: bool,
    pub grouped: bool,
    /// Has a typographic minus.
    pub typeset: bool,
    /// Has a leading zero, or more digits than a number keeps: a postcode or an identifier.
    pub code: bool,
    /// Is written as `+49` or `12E3`, which only a column with fractions means as a number.
    pub doubtful: bool,
    /// A whole number that a float would round.
    pub long: bool,
}

impl Numbers {
    pub const NONE: Self =
        Self { fraction: false, grouped: false, typeset: false, code: false, doubtful: false, long: false };

    pub fn with(self, other: Self) -> Self {
        Self {
            fraction: self.fraction | other.fraction,
            grouped: self.grouped | other.grouped,
            typeset: self.typeset | other.typeset,
            code: self.code | other.code,
            doubtful: self.doubtful | other.doubtful,
            long: self.long | other.long,
        }
    }

    /// Whether reading them as numbers loses nothing that was meant.
    pub fn are_quantities(self) -> bool {
        !self.code && if self.fraction { !self.long } else { !self.doubtful }
    }

    pub fn read(text: &str, mark: char) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(text);
        let mut found =
            Self { typeset: text.len() - unsigned.len() > 1, doubtful: text.starts_with('+'), ..Self::NONE };
        let (mut whole, mut rest) = digits(unsigned);
        found.code = whole > 1 && unsigned.starts_with('0');
        let grouping = [if mark == '.' { ',' } else { '.' }, ' ', '\'', '\u{a0}', '\u{202f}'];
        if let Some(separator) = rest.chars().next().filter(|next| grouping.contains(next)) {
            if !(1..=3).contains(&whole) || unsigned.starts_with('0') {
                return None;
            }
            while let Some(group) = rest.strip_prefix(separator) {
                let (3, after) = digits(group) else { return None };
                (whole, rest, found.grouped) = (whole + 3, after, true);
            }
        }
        let mut decimals = 0;
        if let Some(after) = rest.strip_prefix(mark) {
            (decimals, rest) = digits(after);
            found.fraction = true;
            // `3.` is more often an ordinal than a number.
            found.code |= decimals == 0;
        }
        if let Some(exponent) = rest.strip_prefix(['e', 'E']).filter(|_| !found.grouped) {
            let (1..=3, after) = digits(exponent.strip_prefix(['-', '+']).unwrap_or(exponent)) else {
                return None;
            };
            found.fraction |= exponent.starts_with(['-', '+']);
            found.code |=
                exponent.trim_start_matches('+').parse::<i32>().is_ok_and(|power| power + whole as i32 > 309);
            (rest, found.doubtful) = (after, true);
        }
        if whole > 15 && !found.fraction {
            found.long = true;
            found.code |= text.parse::<i64>().is_err();
        }
        (rest.is_empty() && whole + decimals > 0).then_some(found)
    }
}

/// How many digits `text` starts with, and what follows them.
pub fn digits(text: &str) -> (usize, &str) {
    let count = text.bytes().take_while(u8::is_ascii_digit).count();
    (count, &text[count..])
}
