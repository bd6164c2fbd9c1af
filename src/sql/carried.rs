//! Columns that are carried from a source to an output, where the language's types or a reprojection
//! would take something from them.

use super::tree::{Sql, sql};
use super::{Action, Delivery, Dialect, Script, dialect};
use crate::catalog::{Format, Location, StoredColumn};
use crate::ir::{Lineage, Origin, Program, Target};
use crate::types::Type;

/// How the stored types start that the language reads with fewer digits, or as JSON.
const NARROWED: [&str; 4] = ["numeric", "TIMESTAMP_NS", "STRUCT", "MAP"];

const BOX: &str = "STRUCT(xmin DOUBLE, ymin DOUBLE, xmax DOUBLE, ymax DOUBLE)";

/// Lets a column of a narrowed type pass untouched from table to table, if nothing else is done with it.
pub fn pass_untouched(program: &mut Program, lineage: &Lineage) {
    let tables =
        program.sources.iter_mut().enumerate().filter(|(_, it)| matches!(it.location, Location::Table(_)));
    for (index, source) in tables {
        for stored in source.description.iter_mut().flat_map(|description| &mut description.columns) {
            let is_exact = matches!(&stored.ty, Type::Decimal { .. })
                || matches!(&stored.ty, Type::List(element) if matches!(**element, Type::Decimal { .. }));
            if is_exact || !NARROWED.iter().any(|start| stored.stored_as.starts_with(start)) {
                continue;
            }
            let undeclared =
                source.columns.iter_mut().find(|(name, ty)| (name, ty) == (&stored.name, &stored.ty));
            let carriers = lineage.carriers(index, &stored.name);
            if let Some((_, ty)) = undeclared.filter(|_| lineage.only_reach_tables(index, &carriers)) {
                *ty = Type::Other(stored.stored_as.clone());
                stored.ty = ty.clone();
                carriers.iter().for_each(|id| program.columns[id.0].ty = ty.clone());
            }
        }
    }
}

/// Gives the deliveries' times their zone back and their geography its type, and renews stale bounding boxes.
pub fn restore(script: &mut Script, program: &Program, lineage: &Lineage) {
    for step in &mut script.steps {
        let Action::Deliver(delivery) = &mut step.action else { continue };
        let Some((output, columns)) = lineage.output(&delivery.output).zip(delivery.columns.clone()) else {
            continue;
        };
        let geom = output
            .named()
            .find(|(name, id)| name.eq_ignore_ascii_case("geom") && program.column(*id).ty == Type::Geometry);
        let geom = geom.map(|(name, id)| (name, lineage.origins(id)));
        let (mut items, mut typed, mut is_changed) = (Vec::new(), Vec::new(), false);
        for ((name, ty), (_, id)) in columns.into_iter().zip(output.named()) {
            let carried =
                Carried { program, delivery, dialect: dialect(step.on), origins: lineage.origins(id) };
            let column = Sql::name(&name);
            let restored = match geom.filter(|(_, origins)| carried.is_stale_box(origins)) {
                // Trino's rows for a file are reprojected later, so no box can be given yet.
                Some(_) if delivery.reprojection.is_some() => {
                    is_changed = true;
                    continue;
                }
                Some((geom, _)) => {
                    let json = carried.bounding_box(geom).cast(&ty);
                    carried.as_struct(&json, &ty, BOX).or(Some((json, ty.clone())))
                }
                None => carried
                    .with_zone(&column, &ty)
                    .or_else(|| carried.as_geography(&name, &ty))
                    .or_else(|| carried.as_struct(&column, &ty, carried.box_type()?)),
            };
            is_changed |= restored.is_some();
            let (item, ty) =
                restored.map_or((column.clone(), ty), |(sql, ty)| (sql!("$sql AS $column"; sql, column), ty));
            items.push(item);
            typed.push((name, ty));
        }
        if is_changed {
            let query =
                sql!("SELECT $1\nFROM (\n$2\n) AS carried"; Sql::list(items), Sql::raw(&delivery.query));
            delivery.query = dialect(step.on).print(&query);
            delivery.columns = Some(typed);
        }
    }
}

/// One column of a delivery. Its methods give SQL for a new value, and that value's type.
struct Carried<'a> {
    program: &'a Program,
    delivery: &'a Delivery,
    dialect: &'static dyn Dialect,
    origins: &'a [Origin],
}

impl Carried<'_> {
    fn is_always(&self, test: impl Fn(&Origin) -> Option<bool>) -> bool {
        !self.origins.is_empty() && self.origins.iter().all(|origin| test(origin) == Some(true))
    }

    fn with_zone(&self, column: &Sql, ty: &Type) -> Option<(Sql, Type)> {
        let is_zoned = |origin: &Origin| {
            let has_types = match &self.program.sources[origin.source].location {
                Location::File(file) => matches!(file.format(), Some(Format::Parquet | Format::Duckdb)),
                Location::Table(_) => true,
            };
            Some(
                has_types && origin.stored(self.program)?.stored_as.to_lowercase().contains("with time zone"),
            )
        };
        let keeps_zone = match self.delivery.target {
            Target::Table { .. } => true,
            Target::File { format, .. } => format == Format::Parquet && self.dialect.delivers_rich_types(),
            Target::Screen => false,
        };
        if !keeps_zone || !self.is_always(is_zoned) {
            return None;
        }
        let zoned = Type::Other("TIMESTAMP WITH TIME ZONE".into());
        let zoned = match ty {
            Type::Timestamp => zoned,
            Type::List(element) if **element == Type::Timestamp => Type::list(zoned),
            _ => return None,
        };
        Some((self.dialect.with_utc_zone(column, &zoned), zoned))
    }

    /// As `geometry`, its edges would be straight in degrees.
    fn as_geography(&self, name: &String, ty: &Type) -> Option<(Sql, Type)> {
        let is_table = matches!(self.delivery.target, Target::Table { .. });
        (is_table && self.delivery.spherical.contains(name))
            .then(|| (sql!("$1::geography"; Sql::name(name)), ty.clone()))
    }

    /// The geometry column whose bounding boxes `origin` holds.
    fn bounded_by(&self, origin: &Origin) -> Option<&StoredColumn> {
        let columns = &self.program.sources[origin.source].description.as_ref()?.columns;
        columns
            .iter()
            .find(|it| it.geometry.as_ref().and_then(|facts| facts.covering.as_ref()) == Some(&origin.column))
    }

    /// The stored type of a bounding box, if all its sources agree.
    fn box_type(&self) -> Option<&str> {
        let stored_as = |origin: &Origin| {
            self.bounded_by(origin).and(origin.stored(self.program)).map(|it| it.stored_as.as_str())
        };
        let first = stored_as(self.origins.first()?).filter(|ty| ty.starts_with("STRUCT"))?;
        self.is_always(|origin| Some(stored_as(origin)? == first)).then_some(first)
    }

    /// In Parquet, only a struct is known for a bounding box when it is read again.
    fn as_struct(&self, json: &Sql, ty: &Type, structure: &str) -> Option<(Sql, Type)> {
        let is_parquet = matches!(self.delivery.target, Target::File { format: Format::Parquet, .. });
        let structure = Type::Other(structure.into());
        (is_parquet && *ty == Type::Json && self.dialect.delivers_rich_types())
            .then(|| (self.dialect.delivered_struct(json, &structure), structure))
    }

    /// Whether it is a GeoParquet file's bounding box, and no longer that of the row's geometry, which is from `geom`.
    fn is_stale_box(&self, geom: &[Origin]) -> bool {
        self.origins.iter().any(|origin| {
            let source = &self.program.sources[origin.source];
            let Some(bounded) = self.bounded_by(origin) else { return false };
            let is_own =
                geom.iter().any(|geom| geom.column == bounded.name && geom.readings == origin.readings);
            let crs = source.crs();
            let has_moved =
                crs.zip(self.delivery.crs.as_ref()).is_some_and(|(from, to)| !from.is_same_as(to));
            // A candidate's box, beside the row's geometry, is a value like any other.
            if is_own { has_moved } else { !origin.is_matched }
        })
    }

    /// As the text of JSON.
    fn bounding_box(&self, geom: &str) -> Sql {
        sql!(r#"'{"xmin":' || ST_xmin($1)::text || ',"ymin":' || ST_ymin($1)::text
    || ',"xmax":' || ST_xmax($1)::text || ',"ymax":' || ST_ymax($1)::text || '}'"#;
            self.dialect.delivered_shape(Sql::name(geom)))
    }
}
