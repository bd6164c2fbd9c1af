//! Reads a template into a tree. A template is SQL with holes, in which a cast is written `value::type`.

use super::{Node, Sql};
use crate::types::Type;

/// `sql!("ST_Expand($shape, $1)"; 2 * reach, shape)`: `$1` is the first value, and `$shape` or `${shape}` the
/// one that is written so. Anything that converts to [`Sql`] may be a value.
macro_rules! sql {
    ($template:literal $(; $($value:expr),+)?) => {{
        use $crate::sql::tree::{Sql, fills_every_hole};
        const NAMES: &[&str] = &[$($(stringify!($value)),+)?];
        const { assert!(fills_every_hole($template, NAMES), "a hole of this template has no value") };
        Sql::parse($template).fill_named(NAMES, &[$($(Sql::from(&$value)),+)?])
    }};
}
pub(crate) use sql;

/// Whether each `$` of `template` goes on with a digit or one of `names`.
pub const fn fills_every_hole(template: &str, names: &[&str]) -> bool {
    let mut rest = template.as_bytes();
    while let [first, after @ ..] = rest {
        rest = if let (b'$', [b'{', name @ ..]) = (first, after) { name } else { after };
        let mut length = 0;
        while length < rest.len() && (rest[length].is_ascii_alphanumeric() || rest[length] == b'_') {
            length += 1;
        }
        let (mut is_filled, mut at) = (*first != b'$' || length == 0 || rest[0].is_ascii_digit(), 0);
        while at < names.len() && !is_filled {
            is_filled = names[at].as_bytes().eq_ignore_ascii_case(rest.split_at(length).0);
            at += 1;
        }
        if !is_filled {
            return false;
        }
    }
    true
}

impl Sql {
    /// `template` must hold nothing that a user wrote.
    pub fn parse(template: &str) -> Self {
        Parser(template).phrase(false)
    }

    /// With `values` for `$1`, `$2` and so on.
    pub fn fill(&self, values: &[Sql]) -> Self {
        self.fill_named(&[], values)
    }

    pub fn fill_named(&self, names: &[&str], values: &[Sql]) -> Self {
        self.rewrite(&mut |sql| {
            let Node::Hole(hole) = sql.node() else { return None };
            let at = hole.parse::<usize>().map(|number| number - 1).ok();
            Some(values[at.or_else(|| names.iter().position(|name| name == hole))?].clone())
        })
    }
}

/// What is left to read.
struct Parser<'a>(&'a str);

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn one_or(several: fn(Vec<Sql>) -> Node, mut parts: Vec<Sql>) -> Sql {
    if parts.len() == 1 { parts.remove(0) } else { several(parts).into() }
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(length);
        taken
    }

    fn take_while(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        self.take(self.0.find(|c| !test(c)).unwrap_or(self.0.len()))
    }

    fn skip(&mut self, start: &str) -> bool {
        self.0.strip_prefix(start).map(|rest| self.0 = rest).is_some()
    }

    fn is_at(&self, keyword: &str) -> bool {
        self.0.strip_prefix(keyword).is_some_and(|rest| !rest.starts_with(is_word))
    }

    /// Up to a closing bracket, or the comma that ends an argument.
    fn phrase(&mut self, is_argument: bool) -> Sql {
        let mut parts = Vec::new();
        while !(self.0.is_empty()
            || self.0.starts_with([')', ']', '}'])
            || is_argument && self.0.starts_with(','))
        {
            parts.push(self.part());
        }
        one_or(Node::Phrase, parts)
    }

    /// An operand with its fields, subscripts and casts; or a symbol.
    fn part(&mut self) -> Sql {
        let mut chain = Vec::new();
        loop {
            if self.skip("::") {
                chain = vec![Node::Cast(one_or(Node::Chain, chain), self.type_name()).into()];
            } else if let Some(link) = self.link() {
                chain.push(link.into());
            } else if chain.is_empty() {
                let length = if self.0.starts_with("->") { 2 } else { self.0.ceil_char_boundary(1) };
                return Node::Symbol(self.take(length).into()).into();
            } else {
                return one_or(Node::Chain, chain);
            }
        }
    }

    fn link(&mut self) -> Option<Node> {
        Some(match self.0.chars().next()? {
            bracket @ ('(' | '[' | '{') => {
                self.take(1);
                let inner = self.phrase(false);
                self.take(1);
                Node::Bracketed(bracket, inner)
            }
            quote @ ('\'' | '"') => Node::Word(self.take(self.0[1..].find(quote)? + 2).into()),
            '$' => self.hole(),
            '0'..='9' => {
                let mut number = self.take_while(|c| is_word(c) || c == '.').to_owned();
                if number.ends_with('e') && self.skip("-") {
                    number.extend(["-", self.take_while(is_word)]);
                }
                Node::Word(number)
            }
            '.' => Node::Word(self.take(1).into()),
            _ if self.is_at("CASE") => {
                let mut parts = vec![Node::Word(self.take(4).into()).into()];
                while !self.is_at("END") {
                    assert!(!self.0.is_empty(), "a template ends its `CASE`");
                    parts.push(self.part());
                }
                parts.push(Node::Word(self.take(3).into()).into());
                Node::Phrase(parts)
            }
            first if is_word(first) || first == '@' && self.0[1..].starts_with(is_word) => {
                let word = self.take_while(|c| is_word(c) || c == '@').to_owned();
                if self.skip("(") { Node::Call(word, self.arguments()) } else { Node::Word(word) }
            }
            _ => return None,
        })
    }

    fn hole(&mut self) -> Node {
        let is_braced = self.skip("${") || !self.skip("$");
        let name = self.take_while(is_word);
        self.take(usize::from(is_braced));
        Node::Hole(name.into())
    }

    fn arguments(&mut self) -> Vec<Sql> {
        let mut arguments = Vec::new();
        while !self.skip(")") {
            assert!(!self.0.is_empty(), "a template closes its brackets");
            self.take_while(|c| c == ' ');
            arguments.push(self.phrase(true));
            self.skip(",");
        }
        arguments
    }

    fn type_name(&mut self) -> Sql {
        if self.0.starts_with('$') {
            return self.hole().into();
        }
        let start = self.0;
        self.take_while(is_word);
        if self.skip("(") {
            self.arguments();
        }
        self.skip(" with time zone");
        let mut ty = match &start[..start.len() - self.0.len()] {
            "text" => Type::Text,
            "bigint" => Type::Int,
            "float8" => Type::Float,
            "timestamp" => Type::Timestamp,
            own => Type::Other(own.into()),
        };
        while self.skip("[]") {
            ty = Type::list(ty);
        }
        ty.into()
    }
}
