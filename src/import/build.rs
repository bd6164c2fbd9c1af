//! Short ways to make the tree's nodes.

use crate::crs::Crs;
use crate::syntax::ast::{
    Call, Comments, Expr, ExprKind, Item, ItemKind, Name, Operator, Selected, Setting, SortKey, Stage,
    StageKind, TypeName,
};
use crate::text::Span;

/// Makes nodes that point at one place in the YAML.
#[derive(Clone, Copy)]
pub struct At(pub Span);

impl At {
    pub fn name(self, text: impl Into<String>) -> Name {
        Name { text: text.into(), span: self.0 }
    }

    pub fn expr(self, kind: ExprKind) -> Expr {
        Expr { kind, span: self.0 }
    }

    pub fn text(self, text: impl Into<String>) -> Expr {
        self.expr(ExprKind::Text(text.into()))
    }

    pub fn bool(self, value: bool) -> Expr {
        self.expr(ExprKind::Bool(value))
    }

    /// From its digits, which may have a sign.
    pub fn number(self, digits: impl ToString) -> Expr {
        self.signed(&digits.to_string(), ExprKind::Number)
    }

    pub fn quantity(self, number: f64, unit: &str) -> Expr {
        self.signed(&number.to_string(), |number| ExprKind::Quantity { number, unit: self.name(unit) })
    }

    fn signed(self, digits: &str, kind: impl FnOnce(String) -> ExprKind) -> Expr {
        let size = self.expr(kind(digits.trim_start_matches('-').into()));
        if digits.starts_with('-') { self.expr(ExprKind::Negate(Box::new(size))) } else { size }
    }

    pub fn crs(self, crs: &Crs) -> Expr {
        let definition = crs.definition.clone();
        self.expr(if crs.definition.starts_with("EPSG:") {
            ExprKind::Crs(definition)
        } else {
            ExprKind::Text(definition)
        })
    }

    /// A column, a param, or a word as a setting's value.
    pub fn word(self, name: impl Into<String>) -> Expr {
        self.expr(ExprKind::Column { qualifier: None, name: self.name(name) })
    }

    pub fn column_of(self, qualifier: &str, name: impl Into<String>) -> Expr {
        self.expr(ExprKind::Column { qualifier: Some(self.name(qualifier)), name: self.name(name) })
    }

    /// The candidate's column, where a bare name is one.
    pub fn candidate(self, name: &str) -> Expr {
        let is_taken = ["distance", "overlap"].iter().any(|word| word.eq_ignore_ascii_case(name));
        if is_taken { self.column_of("other", name) } else { self.word(name) }
    }

    pub fn geom(self) -> Expr {
        self.word("geom")
    }

    pub fn star(self, qualifier: Option<&str>) -> Expr {
        self.expr(ExprKind::Star { qualifier: qualifier.map(|name| self.name(name)) })
    }

    /// One value alone, or several in parentheses.
    pub fn tuple(self, mut values: Vec<Expr>) -> Expr {
        if values.len() == 1 { values.remove(0) } else { self.expr(ExprKind::Tuple(values)) }
    }

    pub fn bare_call(self, name: &str, arguments: impl IntoIterator<Item = Expr>) -> Call {
        let (name, arguments) = (self.name(name), arguments.into_iter().collect());
        Call { engine: None, name, arguments, distinct: false, order_by: Vec::new(), filter: None }
    }

    pub fn call(self, name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
        self.called(self.bare_call(name, arguments))
    }

    pub fn called(self, call: Call) -> Expr {
        self.expr(ExprKind::Call(Box::new(call)))
    }

    pub fn binary(self, left: Expr, operator: Operator, right: Expr) -> Expr {
        self.expr(ExprKind::Binary { operator, left: Box::new(left), right: Box::new(right) })
    }

    pub fn joined(self, operator: Operator, parts: impl IntoIterator<Item = Expr>) -> Option<Expr> {
        parts.into_iter().reduce(|left, right| self.binary(left, operator, right))
    }

    pub fn not(self, value: Expr) -> Expr {
        self.expr(ExprKind::Not(Box::new(value)))
    }

    pub fn null_test(self, value: Expr, negated: bool) -> Expr {
        self.expr(ExprKind::IsNull { value: Box::new(value), negated })
    }

    pub fn ty(self, name: &str) -> TypeName {
        TypeName { name: self.name(name), arguments: Vec::new(), list: false, span: self.0 }
    }

    pub fn cast(self, value: Expr, ty: TypeName, lenient: bool) -> Expr {
        self.expr(ExprKind::Cast { value: Box::new(value), ty, lenient })
    }

    pub fn setting(self, name: &str, value: Expr) -> Setting {
        Setting { name: self.name(name), value }
    }

    /// `expr as name`, without the `as` where that says nothing.
    pub fn named(self, mut expr: Expr, name: &str) -> Selected {
        // As in `.map` text, `other.x` must not have the span of `x`: the checker tells uses apart by it.
        if matches!(expr.kind, ExprKind::Column { qualifier: Some(_), .. }) {
            expr.span = expr.span.before();
        }
        let same = matches!(&expr.kind, ExprKind::Column { name: own, .. } if own.text == name);
        Selected { expr, alias: (!same).then(|| self.name(name)) }
    }

    pub fn stage(self, kind: StageKind) -> Stage {
        self.stage_with(kind, Vec::new())
    }

    pub fn stage_with(self, kind: StageKind, settings: Vec<Setting>) -> Stage {
        Stage { kind, settings, comments: Comments::default(), keyword: self.0, span: self.0 }
    }

    pub fn derive(self, expr: Expr, name: &str) -> Stage {
        self.stage(StageKind::Derive(vec![Selected { expr, alias: Some(self.name(name)) }]))
    }

    pub fn matching(self, kind: &str, source: Option<Name>, on: Option<Expr>, filter: Option<Expr>) -> Stage {
        let (on, filter) = (on.map(Box::new), filter.map(Box::new));
        self.stage(StageKind::Match { kind: self.name(kind), source, on, filter })
    }

    pub fn reduce(self, form: &str, items: Vec<Selected>, by: Vec<SortKey>) -> Stage {
        self.stage(StageKind::Reduce { form: self.name(form), items, by })
    }

    pub fn item(self, kind: ItemKind) -> Item {
        Item { kind, comments: Comments::default(), span: self.0 }
    }
}

pub fn unnamed(expr: Expr) -> Selected {
    Selected { expr, alias: None }
}
