//! What to say of a function that mapc does not have.

use super::mistaken;
use crate::check::{Checker, fold, suggesting};
use crate::diagnostics::{Code, Diagnostic};
use crate::functions::{self, AggregateFunction};
use crate::ir::Expr;
use crate::syntax::ast::{Call, Name};
use crate::text::Span;

/// What to write for functions of other SQL dialects that mapc does not have under their names.
const EQUIVALENTS: &[(&[&str], &str)] = &[
    (&["row_number"], "`seq()`"),
    (&["uuid_generate_v4", "newid"], "`uuid()`"),
    (&["getdate", "sysdate"], "`now()`"),
    (&["curdate"], "`today()`"),
    (&["isnull"], "`coalesce`"),
    (&["decode"], "`case when … then … else … end`"),
    (&["average"], "`avg`"),
    (&["first", "last", "any_value", "first_value"], "`arg_min(value, by)`, or `reduce first`"),
    (&["collect"], "`array_agg`"),
    (&["percentile_cont", "quantile_cont"], "`median` for the middle value"),
    (&["st_memunion"], "`st_union_agg`"),
    (&["st_dump"], "the `explode` stage"),
    (&["countif"], "`count(*) filter (where …)`"),
    (&["st_geohash"], "`geohash()`"),
    (
        &["st_transform", "st_setsrid", "st_setcrs"],
        "the `crs` line or `crs=`: `geom` is always in the working CRS",
    ),
    (
        &["st_distancesphere", "st_distancespheroid", "st_distance_sphere", "st_distance_spheroid"],
        "the pair's `distance`",
    ),
    (&["st_area_spheroid"], "`area()`"),
    (&["st_length_spheroid", "st_lengthspheroid", "perimeter"], "`length()`"),
    (&["distance", "overlap"], "the name alone, without parentheses, after a spatial `match`"),
    (&["to_number", "convert"], "`x::type`, or `try_cast(x as type)`"),
    (&["env"], "a param for it: `param name = env('NAME')`"),
    (&["idw"], "`match nearest | reduce idw COLUMN`"),
];

/// Functions that are not called as `ENGINE.name(…)` alone, each with how it is. `NAME` is its name.
const CALLED_OTHERWISE: &[(&str, &str)] = &[
    (
        "unnest",
        "for a row per item, call the engine's own: `derive duckdb.NAME(list)::TYPE as item`, or `postgis.NAME`",
    ),
    (
        "lag lead last_value nth_value ntile",
        "call a window function in raw SQL: `sql(duckdb $$NAME(…) OVER (ORDER BY {column})$$)::TYPE`, or `sql(postgis …)`",
    ),
    (
        "rank dense_rank percent_rank cume_dist",
        "call a window function in raw SQL: `sql(duckdb $$NAME() OVER (ORDER BY {column})$$)::TYPE`, or `sql(postgis …)`",
    ),
    (
        "st_clusterdbscan st_clusterkmeans",
        "on PostGIS, call it in raw SQL: `sql(postgis $$NAME({geom}, …) OVER ()$$)::int`",
    ),
    ("st_concavehull", "call the engine's own: `duckdb.NAME(geom, 0.5, false)::geometry`, or `postgis.NAME`"),
    (
        "st_hexagongrid st_squaregrid",
        "on PostGIS, collect its cells and `explode` them: \
         `derive sql(postgis $$(SELECT ST_Collect(c.geom) FROM NAME(100, {geom}) c)$$)::geometry as geom | explode`",
    ),
    (
        "st_dumppoints st_dumprings st_dumpsegments",
        "on PostGIS, collect its parts and `explode` them: \
         `derive sql(postgis $$(SELECT ST_Collect(p.geom) FROM NAME({geom}) p)$$)::geometry as geom | explode`",
    ),
    ("st_read", "read a file with `source name = file 'PATH'`"),
];

/// Functions of PostgreSQL, PostGIS and DuckDB that are spelt much like one of mapc's, and mean something else.
const LOOKALIKES: &str = "acosd acosh asind asinh atan2d atand atanh bin bit_length bit_position cosd cosh cot \
    json_value jsonb_set list_aggr list_distance list_mad list_sem list_zip mad make_timestamptz map regexp_match \
    row sem sha224 sind sinh tand tanh to_base to_days uuidv7 wavg st_addpoint st_asewkb st_ashexewkb st_force3d \
    st_force3dm st_force3dz st_force4d st_geogfromtext st_lineinterpolatepoints st_m st_mmax st_mmin st_point3d \
    st_point4d st_pointm st_pointz st_pointzm st_simplifyvw st_z st_zmax st_zmin";

/// Names that differ by more are different functions, as `st_concavehull` and `st_convexhull` are.
const MOST_SLIPS: usize = 2;

impl Checker<'_> {
    pub fn unknown_function(&mut self, call: &Call, span: Span) -> Expr {
        let name = &call.name;
        if self.declared.may_lack(&name.text) {
            return mistaken(span);
        }
        let error = Diagnostic::new(
            Code::UNKNOWN_FUNCTION,
            name.span,
            format!("there is no function `{}`", name.text),
        );
        let typed = fold(&name.text);
        let is_among = |names: &str| names.split(' ').any(|other| other == typed);
        let error = if let Some((_, instead)) =
            EQUIVALENTS.iter().find(|(names, _)| names.contains(&typed.as_str()))
        {
            error.help(format!("use {instead}"))
        } else if let Some((_, help)) = CALLED_OTHERWISE.iter().find(|(names, _)| is_among(names)) {
            error.help(help.replace("NAME", &typed))
        } else if let Some(function) = functions::find(&format!("st_{typed}")) {
            suggesting(error, &Name { text: function.name.into(), ..*name }, [function.name], String::new)
        } else {
            let is_known = is_among(LOOKALIKES) || typed.starts_with("st_3d");
            let builtins = functions::all()
                .map(|function| function.name)
                .chain(AggregateFunction::all().map(|it| it.name()))
                .filter(|builtin| !is_known && strsim::osa_distance(&typed, builtin) <= MOST_SLIPS);
            let known = builtins.map(|name| -> &str { name }).chain(self.declared.codelist_names.names());
            suggesting(error, name, known, || {
                format!(
                    "if your engine has it, and it gives one value a row, write `postgis.{0}(…)` or `duckdb.{0}(…)`",
                    name.text
                )
            })
        };
        self.report(error);
        mistaken(span)
    }
}
