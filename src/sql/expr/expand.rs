//! Fills in the templates of the function table, so that each argument is evaluated once.

use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::crs::{Crs, CrsKind};
use crate::functions::{self, Signature, Template};
use crate::sql::lower::{Edges, Lowering, form};
use crate::sql::tree::{Node, Sql, sql};
use crate::types::Type;

/// A template of more nodes becomes a routine, to keep statements readable.
const LONGEST_INLINE: usize = 64;

pub struct Call<'a> {
    pub name: &'a str,
    pub signature: &'a Signature,
    pub template: Sql,
    /// What it reprojects to and from.
    pub crs: Option<Crs>,
    /// A helper has one definition, so its name alone can name its routine.
    pub is_helper: bool,
}

impl Lowering<'_> {
    /// With the SQL of each `@helper` in its place.
    pub fn with_helpers(&mut self, sql: &Sql) -> Sql {
        sql.rewrite(&mut |sql| {
            let Node::Call(name, arguments) = sql.node() else { return None };
            let helper = functions::helper(name.strip_prefix('@')?);
            // A helper of constants may be a constant.
            let is_constant = |it: &Sql| matches!(it.node(), Node::Call(_, inner) if inner.iter().all(|it| it.integer().is_some()));
            let argument = |it: &Sql| if is_constant(it) { self.with_helpers(it) } else { it.enclosed() };
            let arguments: Vec<_> = arguments.iter().map(argument).collect();
            if let ("clamp", [value, low, high]) = (helper.name, &arguments[..])
                && let [Some(value), Some(low), Some(high)] = [value, low, high].map(Sql::integer)
            {
                return Some(value.clamp(low, high).into());
            }
            let result = helper.signature.result.fixed().unwrap_or(Type::Unknown);
            let template = helper.template(&[], self.dialect.engine());
            let call = Call { is_helper: true, ..Call::new(helper.name, &helper.signature, &result, &template) };
            let expanded = call.expand(&arguments, self);
            Some(self.with_helpers(&expanded))
        })
    }
}

impl<'a> Call<'a> {
    pub fn new(name: &'a str, signature: &'a Signature, result: &Type, template: &Template) -> Self {
        let filled = Sql::parse(&template.sql).rewrite(&mut |sql| {
            let Node::Hole(hole) = sql.node() else { return None };
            Some(match hole.as_str() {
                "type" => result.into(),
                _ => Sql::text(&template.texts[hole.strip_prefix("text")?.parse::<usize>().ok()? - 1]),
            })
        });
        Self { name, signature, template: filled, crs: template.crs.clone(), is_helper: false }
    }

    pub fn expand(&self, arguments: &[Sql], lowering: &mut Lowering) -> Sql {
        lowering.dialect.call(self, arguments, lowering).enclosed()
    }

    /// The arguments that `$name` stands for.
    fn arguments(&self, name: &str, count: usize) -> Range<usize> {
        let parameters = &self.signature.parameters;
        match (name.parse::<usize>(), parameters.iter().position(|parameter| parameter.name == name)) {
            (Ok(number), _) => number - 1..number,
            (_, Some(at)) if self.signature.repeats && at + 1 == parameters.len() => at..count,
            (_, Some(at)) => at..at + 1,
            _ => 0..0,
        }
    }

    /// Whether some part of the template is `part`.
    pub fn has(&self, part: &'static str) -> bool {
        let (mut found, part) = (false, Sql::from(part));
        self.template.walk(&mut |node| found |= node == part.node());
        found
    }

    /// Which of so many arguments the template may evaluate more than once. If it `loops`, that is all.
    pub fn shared(&self, count: usize, loops: bool) -> Vec<bool> {
        let mut uses = vec![usize::from(loops); count];
        self.template.walk(&mut |node| {
            let Node::Hole(name) = node else { return };
            self.arguments(name, count).for_each(|at| uses[at] += 1);
        });
        uses.into_iter().map(|uses| uses > 1).collect()
    }

    pub fn must_bind(&self, arguments: &[Sql], loops: bool) -> bool {
        self.shared(arguments.len(), loops)
            .iter()
            .zip(arguments)
            .any(|(&shared, it)| shared && !it.is_simple())
    }

    pub fn is_long(&self) -> bool {
        let mut nodes = 0;
        self.template.walk(&mut |_| nodes += 1);
        nodes > LONGEST_INLINE && !self.signature.repeats
    }

    pub fn parameters(&self) -> Vec<Sql> {
        self.signature.parameters.iter().map(|it| sql!("_$1"; it.name)).collect()
    }

    /// The name of a routine with this `definition`. A helper may have several, each with its own `suffix`.
    pub fn define(&self, suffix: &str, definition: &Sql, lowering: &mut Lowering) -> Sql {
        if self.is_helper {
            return lowering.routine(&format!("{}{suffix}", self.name), definition);
        }
        let [a, b, c, ..]: [u8; 32] = Sha256::digest(lowering.print(definition)).into();
        lowering.routine(&format!("{}_{a:02x}{b:02x}{c:02x}", self.name), definition)
    }

    pub fn fill(&self, arguments: &[Sql], lowering: &mut Lowering) -> Sql {
        self.fill_part(&self.template, arguments, lowering)
    }

    fn fill_part(&self, part: &Sql, arguments: &[Sql], lowering: &mut Lowering) -> Sql {
        part.rewrite(&mut |sql| match sql.node() {
            Node::Hole(name) if name == "srid" => Some(lowering.srid()),
            Node::Hole(name) if name == "now" => Some(lowering.dialect.run_start(lowering)),
            Node::Hole(name) => Some(Sql::list(&arguments[self.arguments(name, arguments.len())])),
            Node::Call(name, inner) if matches!(name.as_str(), "@to_crs" | "@point_to_crs" | "@from_crs") => {
                let geometry = self.fill_part(&inner[0], arguments, lowering).enclosed();
                Some(self.reprojected(name, &geometry, lowering))
            }
            _ => None,
        })
    }

    fn reprojected(&self, how: &str, geometry: &Sql, lowering: &mut Lowering) -> Sql {
        let other = self.crs.clone().unwrap_or_else(Crs::wgs84);
        let definition = Sql::text(&other.definition);
        let (from, to) = match (lowering.crs(), how) {
            (Some(working), "@from_crs") => (&other, working),
            (Some(working), _) => (working, &other),
            // The working CRS is not visible, but the column itself may know it.
            (None, "@from_crs") => {
                return form!(lowering, to_unseen_crs, geometry, definition, lowering.srid());
            }
            (None, _) => return form!(lowering, from_unseen_crs, geometry, definition),
        };
        if how == "@to_crs" {
            return lowering.transform(geometry, from, to, Edges::Straight);
        }
        let moved = lowering.transform(geometry, from, to, Edges::None);
        let may_wrap = from.kind == CrsKind::LonLat && !lowering.plan.liveness.is_planar();
        if may_wrap { lowering.placed(&moved, to, Edges::None) } else { moved }
    }

    /// For an engine that names a value with a lambda over a list of one. Every costly argument goes into that
    /// list, since a lambda's body may hold no subquery. `forms` are for that, for several values as one, and for
    /// the `$2`-th of those.
    pub fn bound(
        &self,
        arguments: &[Sql],
        forms: [&'static str; 3],
        body: impl FnOnce(&[Sql]) -> Sql,
    ) -> Sql {
        let [lambda, row, field] = forms.map(Sql::from);
        let variable = Sql::name(format!("_{}_of", self.name));
        let costly: Vec<_> = (0..arguments.len()).filter(|&at| !arguments[at].is_simple()).collect();
        let (mut inside, mut item) = (arguments.to_vec(), Sql::list(costly.iter().map(|&at| &arguments[at])));
        if let [only] = costly[..] {
            inside[only] = variable.clone();
        } else {
            item = row.fill(&[item]);
            (1..)
                .zip(costly)
                .for_each(|(place, at)| inside[at] = field.fill(&[variable.clone(), Sql::from(place)]));
        }
        lambda.fill(&[item, variable, body(&inside)])
    }
}
