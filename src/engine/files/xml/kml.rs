//! KML's placemarks. The driver in DuckDB's GDAL would drop their data and their times.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use roxmltree::Node;
use serde_json::json;

use super::table::Table;
use super::{children, fault_at, parse, text_in, text_of};
use crate::catalog::Format;
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::relation::choose;
use crate::engine::files::{Examined, Examiner, MAX_COLUMNS, unique_name};
use crate::types::same_name;

/// Those that Google Earth and ArcGIS use without declaring them.
const PREFIXES: [&str; 3] = ["xsi", "gx", "atom"];
const MAX_INDEX_BYTES: u64 = 1 << 20;

/// A value's name, and whether it is extended data rather than KML's own.
type Field<'a> = (&'a str, bool);

pub fn examine(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let text = with_prefixes_declared(text_of(path, examiner)?);
    let document = parse(&text)?;
    let root = document.root();
    let is_in_archive = |link: &Node| path.starts_with(examiner.copies.folder()) && is_beside(*link, path);
    if let Some(link) = named(root, "NetworkLink").find(|link| !is_in_archive(link))
        && !examiner.settings.is_partial
    {
        return Err(fault_at(link, "a NetworkLink to another file, which mapc does not follow")
            .help("read that file too, and add `partial=true` to read this one's own placemarks"));
    }
    let placemarks = in_layer(named(root, "Placemark").collect(), examiner.settings.layer.as_deref())?;
    let is_text = |field: &Node| field.attribute("type").is_some_and(|ty| ty.ends_with("string"));
    let texts: Vec<_> =
        named(root, "SimpleField").filter(is_text).filter_map(|field| field.attribute("name")).collect();
    let rows: Vec<_> = placemarks.iter().copied().map(values).collect();
    let columns = column_names(rows.iter().flatten().map(|(field, _)| *field))?;
    let mut table = Table::of_features();
    table.declare_text("name");
    table.declare_text("description");
    for (placemark, row) in placemarks.iter().zip(&rows) {
        let shape = placemark.children().find_map(|child| Shape::of(child).transpose()).transpose()?;
        table.begin_feature(shape.map(|shape| shape.wkt(shape.has_heights())).unwrap_or_default())?;
        for (field, text) in row {
            if *field == ("id", false) || field.1 && texts.contains(&field.0) {
                table.declare_text(&columns[field]);
            }
            table.set(&columns[field], text);
        }
    }
    table.finish(examiner)
}

/// Whether a file in a KMZ only links to others in it.
pub fn is_index(path: &Path) -> bool {
    let is_small = path.metadata().is_ok_and(|file| file.len() < MAX_INDEX_BYTES);
    let text = is_small.then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default();
    parse(&text).is_ok_and(|document| {
        let mut links = named(document.root(), "NetworkLink").peekable();
        named(document.root(), "Placemark").next().is_none()
            && links.peek().is_some()
            && links.all(|link| is_beside(link, path))
    })
}

/// Whether the link leads to a KML file in or below the folder of `path`.
fn is_beside(link: Node, path: &Path) -> bool {
    let target = PathBuf::from(named(link, "href").map(text_in).collect::<String>().trim());
    target.components().all(|step| matches!(step, Component::Normal(_) | Component::CurDir))
        && Format::of_path(&target) == Some(Format::Kml)
        && path.with_file_name(target).is_file()
}

fn with_prefixes_declared(mut text: String) -> String {
    let Some(at) = text.find("<kml").map(|start| start + "<kml".len()) else { return text };
    let tag = text[at..].split('>').next().unwrap_or_default();
    if !tag.starts_with(':') {
        let missing = PREFIXES.iter().filter(|prefix| !tag.contains(&format!("xmlns:{prefix}")));
        let declarations: String = missing.map(|prefix| format!(" xmlns:{prefix}='{prefix}'")).collect();
        text.insert_str(at, &declarations);
    }
    text
}

fn named<'a, 'x>(within: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    within.descendants().filter(move |node| node.tag_name().name() == name)
}

fn values<'a>(placemark: Node<'a, '_>) -> Vec<(Field<'a>, String)> {
    let mut values = Vec::from_iter(placemark.attribute("id").map(|id| (("id", false), id.to_owned())));
    for child in placemark.children() {
        let own = |element: Node<'a, '_>| ((element.tag_name().name(), false), text_in(element));
        match child.tag_name().name() {
            "name" | "description" | "address" => values.push(own(child)),
            "TimeStamp" => values.push((("timestamp", false), text_in(child))),
            "TimeSpan" => values.extend(child.children().filter(Node::is_element).map(own)),
            "Track" | "MultiTrack" | "MultiGeometry" => {
                let times: Vec<_> =
                    named(child, "when").map(|when| text_in(when).trim().to_owned()).collect();
                values.extend((!times.is_empty()).then(|| (("times", false), json!(times).to_string())));
            }
            _ => {}
        }
    }
    for datum in children(placemark, "ExtendedData").flat_map(|data| data.descendants().skip(1)) {
        let is_leaf = datum.is_element() && datum.first_element_child().is_none();
        let is_in_data = datum.parent().is_some_and(|parent| parent.tag_name().name() == "Data");
        let (name, text) = match (datum.tag_name().name(), datum.attribute("name").unwrap_or_default()) {
            ("SimpleData", name) => (name, text_in(datum)),
            ("Data", name) => (name, children(datum, "value").map(text_in).collect()),
            (name, _) if is_leaf && !is_in_data && name != "SchemaData" => (name, text_in(datum)),
            _ => continue,
        };
        values.extend((!name.is_empty()).then_some(((name, true), text)));
    }
    values
}

/// Of namesakes, KML's own value keeps its name; but an `id` in the data does, as in GeoJSON.
fn column_names<'a>(fields: impl Iterator<Item = Field<'a>>) -> Result<HashMap<Field<'a>, String>> {
    let mut seen = HashSet::new();
    let mut fields: Vec<_> = fields.filter(|field| seen.insert(*field)).collect();
    if fields.len() > MAX_COLUMNS {
        return Err(Problem::too_wide());
    }
    fields.sort_by_key(|(_, is_data)| *is_data);
    let has_id = fields.iter().any(|&(name, is_data)| is_data && same_name(name, "id"));
    let mut names: Vec<String> = Vec::new();
    for &field in &fields {
        let wanted = if has_id && field == ("id", false) { "feature_id" } else { field.0 };
        names.push(unique_name(wanted, names.iter().map(String::as_str)));
    }
    Ok(fields.into_iter().zip(names).collect())
}

/// A layer is the placemarks in folders of one name, and `*` is all of them.
fn in_layer<'a, 'x>(mut placemarks: Vec<Node<'a, 'x>>, wanted: Option<&str>) -> Result<Vec<Node<'a, 'x>>> {
    if placemarks.is_empty() || wanted == Some("*") {
        return Ok(placemarks);
    }
    let mut folders = HashMap::new();
    let mut layers = Vec::new();
    for folder in placemarks.iter().filter_map(Node::parent) {
        folders.entry(folder.id()).or_insert_with(|| {
            let name = children(folder, "name")
                .next()
                .map_or("unnamed".into(), |name| text_in(name).trim().to_owned());
            layers.push(name.clone());
            name
        });
    }
    layers.sort();
    layers.dedup();
    let chosen =
        choose(&layers, wanted, String::clone, |own, name| same_name(own, name)).map_err(|problem| {
            problem.help(format!("choose one, as in `layer='{}'`, or all with `layer='*'`", layers[0]))
        })?;
    placemarks.retain(|placemark| placemark.parent().is_some_and(|folder| folders[&folder.id()] == *chosen));
    Ok(placemarks)
}

type Position = Vec<f64>;

enum Shape {
    Point(Vec<Position>),
    Line(Vec<Position>),
    Polygon(Vec<Vec<Position>>),
    Several(Vec<Shape>),
}

impl Shape {
    /// Nothing if the element is no geometry.
    fn of(element: Node) -> Result<Option<Self>> {
        let within = |node: Node| -> Result<Vec<Vec<Position>>> {
            named(node, "coordinates").map(positions).collect()
        };
        Ok(Some(match element.tag_name().name() {
            "Point" => Self::Point(within(element)?.concat()),
            "LineString" | "LinearRing" => Self::Line(within(element)?.concat()),
            "Model" => {
                let Some(place) = children(element, "Location").next() else { return Ok(None) };
                let axes = ["longitude", "latitude", "altitude"].into_iter();
                let numbers: Vec<_> =
                    axes.map_while(|axis| children(place, axis).next()).map(text_in).collect();
                Self::Point(vec![position(numbers.iter().map(|number| number.trim()), place)?])
            }
            "Track" => {
                let coordinates = children(element, "coord").map(|coord| (coord, text_in(coord)));
                let filled = coordinates.filter(|(_, text)| !text.trim().is_empty());
                Self::Line(
                    filled
                        .map(|(coord, text)| position(text.split_whitespace(), coord))
                        .collect::<Result<_>>()?,
                )
            }
            "Polygon" => {
                let rings = children(element, "outerBoundaryIs").chain(children(element, "innerBoundaryIs"));
                let rings = rings.map(within).collect::<Result<Vec<_>>>()?;
                Self::Polygon(rings.into_iter().flatten().filter(|ring| !ring.is_empty()).collect())
            }
            "MultiGeometry" | "MultiTrack" => Self::Several(
                element.children().filter_map(|child| Self::of(child).transpose()).collect::<Result<_>>()?,
            ),
            _ => return Ok(None),
        }))
    }

    fn has_heights(&self) -> bool {
        let any = |positions: &Vec<Position>| positions.iter().any(|position| position.len() > 2);
        match self {
            Self::Point(positions) | Self::Line(positions) => any(positions),
            Self::Polygon(rings) => rings.iter().any(any),
            Self::Several(parts) => parts.iter().any(Self::has_heights),
        }
    }

    fn wkt(&self, has_heights: bool) -> String {
        format!("{} {}{}", self.kind(), if has_heights { "Z " } else { "" }, self.body(has_heights))
    }

    fn kind(&self) -> String {
        match self {
            Self::Point(_) => "POINT".into(),
            Self::Line(_) => "LINESTRING".into(),
            Self::Polygon(_) => "POLYGON".into(),
            Self::Several(parts) if are_alike(parts) => format!("MULTI{}", parts[0].kind()),
            Self::Several(_) => "GEOMETRYCOLLECTION".into(),
        }
    }

    fn body(&self, has_heights: bool) -> String {
        let position = |position: &Position| match has_heights {
            true => format!("{} {} {}", position[0], position[1], position.get(2).unwrap_or(&0.0)),
            false => format!("{} {}", position[0], position[1]),
        };
        let line = |positions: &Vec<Position>| super::bracketed(positions.iter().map(position));
        match self {
            Self::Point(positions) | Self::Line(positions) => line(positions),
            Self::Polygon(rings) => super::bracketed(rings.iter().map(line)),
            Self::Several(parts) if are_alike(parts) => {
                super::bracketed(parts.iter().map(|part| part.body(has_heights)))
            }
            Self::Several(parts) => super::bracketed(parts.iter().map(|part| part.wkt(has_heights))),
        }
    }
}

fn are_alike(parts: &[Shape]) -> bool {
    let is_like_first = |part: &Shape| std::mem::discriminant(part) == std::mem::discriminant(&parts[0]);
    !matches!(parts.first(), None | Some(Shape::Several(_))) && parts.iter().all(is_like_first)
}

fn positions(coordinates: Node) -> Result<Vec<Position>> {
    // Google Earth lets spaces stand around the commas.
    let text = text_in(coordinates).split(',').map(str::trim).collect::<Vec<_>>().join(",");
    text.split_whitespace().map(|tuple| position(tuple.split(','), coordinates)).collect()
}

fn position<'a>(numbers: impl Iterator<Item = &'a str>, element: Node) -> Result<Position> {
    let position: Option<Position> = numbers.map(|number| number.parse().ok()).collect();
    position
        .filter(|position| (2..=3).contains(&position.len()))
        .ok_or_else(|| fault_at(element, "coordinates that are not `longitude,latitude[,height]`"))
}
