//! Chooses the one datum shift between two CRSs. Left alone, PROJ chooses anew for each point, by where
//! it lies and by which grids that machine has.

use std::cmp::Reverse;

use super::Result;
use super::database::{Database, Datum, Operation, WGS84};
use super::facts::{Area, Facts};
use crate::crs::{Crs, DatumShift, Helmert, ProjString, ShiftMethod};
use crate::engine::duckdb::DuckDb;

/// More would only lengthen the script.
const MOST_PROBES: usize = 12;

/// A longitude and latitude, and how many rows lie about there.
#[derive(Clone)]
pub struct Place {
    pub at: (f64, f64),
    pub rows: u64,
}

/// One CRS's part in a route: the operation between its datum and the one where the two meet.
#[derive(Clone)]
struct Leg {
    meeting: Option<Datum>,
    operation: Option<Operation>,
}

struct Route([Leg; 2]);

/// `survey` says where the data lies. It is called only if that can matter.
pub fn shift_between(
    from: &Crs,
    to: &Crs,
    duckdb: &mut DuckDb,
    survey: impl FnOnce(&mut DuckDb) -> Vec<Place>,
) -> Result<DatumShift> {
    let mut shift = DatumShift {
        from: from.clone(),
        to: to.clone(),
        method: ShiftMethod::Unknown,
        pinned: None,
        probes: Vec::new(),
    };
    let (Some(a), Some(b)) = (Facts::of(&from.definition, duckdb)?, Facts::of(&to.definition, duckdb)?)
    else {
        return Ok(shift);
    };
    let database = Database::open(duckdb)?;
    let (sides, datums) = ([&a, &b], [database.datum_of(&a)?, database.datum_of(&b)?]);
    let area = if a.area.size() <= b.area.size() { a.area } else { b.area };
    let spread =
        |area: Area| area.inner_points().into_iter().map(|at| Place { at, rows: 0 }).collect::<Vec<_>>();
    let are_both_stated = a.stated_shift.is_some() && b.stated_shift.is_some();
    let is_same_datum = match &datums {
        _ if are_both_stated => a.stated_shift == b.stated_shift && a.ellipsoid == b.ellipsoid,
        [None, None] => a.datum_name == b.datum_name && a.ellipsoid == b.ellipsoid,
        [a, b] => a == b,
    };
    let routes = if is_same_datum { Vec::new() } else { routes(sides, &datums, &database)? };
    let (grids, routes): (Vec<_>, Vec<_>) =
        routes.into_iter().partition(|it| it.operations().any(|it| it.needs_grid));
    let has_direct = routes.iter().any(Route::is_direct);
    let moves = |routes: &[Route]| {
        let rivals = routes.iter().filter(|route| route.is_direct() || !has_direct);
        rivals.filter(|route| route.operations().all(|it| it.area.meets(area))).any(|route| !route.is_null())
    };
    let has_choice = moves(&routes);
    let mut places = if has_choice { survey(duckdb) } else { Vec::new() };
    if places.is_empty() {
        places = spread(area);
    }
    let best = routes.iter().min_by_key(|route| {
        let outside =
            places.iter().filter(|place| !route.holds(place.at)).map(|place| place.rows.max(1)).sum::<u64>();
        // Where none was made for the data, the one for the largest area is the best guess.
        let is_astray = !places.iter().any(|place| route.holds(place.at));
        let size = Reverse(route.operations().map(|it| it.area.size() as u64).min());
        let is_epsg = route.operations().all(|it| it.is_epsg);
        let millimetres = route.accuracy().map_or(u64::MAX, |metres| (metres * 1000.0) as u64);
        let is_moved = !has_choice && !route.is_null();
        (
            is_moved,
            outside,
            !route.is_direct(),
            !is_epsg,
            is_astray.then_some(size),
            millimetres,
            route.helmerts().is_none(),
            size,
        )
    });
    shift.method = match best {
        _ if is_same_datum => ShiftMethod::SameDatum,
        None => ShiftMethod::Unknown,
        Some(route) => ShiftMethod::Known {
            name: route.operations().map(|it| it.name.as_str()).collect::<Vec<_>>().join(" + "),
            accuracy: route.accuracy(),
            rows_outside: places
                .iter()
                .filter(|it| !route.is_null() && !route.holds(it.at))
                .map(|it| it.rows)
                .sum(),
        },
    };
    // A server reads a definition anew for each row, and a PROJ string many times as fast as any other.
    if has_choice
        || moves(&grids)
        || best.is_some_and(|it| !it.is_null())
        || [from, to].iter().any(|crs| !crs.is_code() || !crs.is_common())
    {
        shift.pinned = pinned(sides, &datums, best);
    }
    places.sort_by_key(|place| Reverse(best.is_some_and(|route| !route.holds(place.at))));
    let step = places.len().div_ceil(MOST_PROBES);
    shift.probes = places.iter().step_by(step).map(|place| place.at).collect();
    Ok(shift)
}

/// Every way of one or two operations. A shift that a definition states is its only way.
fn routes(sides: [&Facts; 2], datums: &[Option<Datum>; 2], database: &Database) -> Result<Vec<Route>> {
    let legs = |side: usize| -> Result<Vec<Leg>> {
        let own = datums[side].clone();
        if let Some(helmert) = sides[side].stated_shift {
            let operation = Operation {
                name: format!("the stated TOWGS84[{helmert}]"),
                from: String::new(),
                to: WGS84.into(),
                accuracy: None,
                area: Area::WORLD,
                is_epsg: false,
                needs_grid: false,
                helmert: Some(helmert),
            };
            return Ok(vec![Leg { meeting: Some(WGS84.into()), operation: Some(operation) }]);
        }
        let mut legs = vec![Leg { meeting: own.clone(), operation: None }];
        // WGS 84 has an operation for nearly every datum, and the other side finds those.
        if let Some(own) = own.filter(|own| own != WGS84) {
            for operation in database.operations_at(&own)? {
                let meeting = if operation.from == own { &operation.to } else { &operation.from };
                legs.push(Leg { meeting: Some(meeting.clone()), operation: Some(operation) });
            }
        }
        Ok(legs)
    };
    let (first, second) = (legs(0)?, legs(1)?);
    let pairs = first.iter().flat_map(|a| second.iter().map(move |b| [a, b]));
    Ok(pairs
        .filter(|[a, b]| a.meeting.is_some() && a.meeting == b.meeting)
        .map(|legs| Route(legs.map(Leg::clone)))
        .collect())
}

fn pinned(sides: [&Facts; 2], datums: &[Option<Datum>; 2], route: Option<&Route>) -> Option<[String; 2]> {
    let shifts = match route {
        Some(route) => Some(route.helmerts()?),
        None => None,
    };
    let is_wgs84 = |side: usize| datums[side].as_deref() == Some(WGS84) && sides[side].stated_shift.is_none();
    let string = |side: usize| {
        let string = ProjString(&sides[side].proj_string);
        if is_wgs84(side) && (string.value("datum").is_some() || string.value("nadgrids").is_some()) {
            return Some(string.0.replace(" +no_defs", ""));
        }
        let shift = shifts.map(|it| if is_wgs84(1 - side) { it[side] - it[1 - side] } else { it[side] });
        sides[side].is_proj_string_whole.then(|| string.shifted(shift))
    };
    Some([string(0)?, string(1)?])
}

impl Route {
    fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.0.iter().filter_map(|leg| leg.operation.as_ref())
    }

    fn is_direct(&self) -> bool {
        self.operations().count() == 1
    }

    fn is_null(&self) -> bool {
        self.operations().all(|it| it.helmert.is_some_and(Helmert::is_zero))
    }

    fn holds(&self, place: (f64, f64)) -> bool {
        self.operations().all(|it| it.area.holds(place))
    }

    fn accuracy(&self) -> Option<f64> {
        self.operations().map(|it| it.accuracy).sum()
    }

    /// From each side to where they meet.
    fn helmerts(&self) -> Option<[Helmert; 2]> {
        let [a, b] = self.0.each_ref().map(|Leg { meeting, operation }| match operation {
            None => Some(Helmert::default()),
            Some(operation) if meeting.as_ref() == Some(&operation.to) => operation.helmert,
            Some(operation) => Some(Helmert::default() - operation.helmert?),
        });
        Some([a?, b?])
    }
}
