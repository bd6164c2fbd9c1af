//! KML's placemarks. The driver in DuckDB's GDAL would drop their data and their times.

use std::path::Path;

use roxmltree::Node;

use super::table::Table;
use super::{children, fault_at, parse, text_in, text_of};
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::relation::choose;
use crate::engine::files::{Examined, Examiner};
use crate::types::same_name;

pub fn examine(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let text = text_of(path, examiner)?;
    let document = parse(&text)?;
    let named = |name| document.descendants().filter(move |node| node.tag_name().name() == name);
    let placemarks = in_layer(named("Placemark").collect(), examiner.settings.layer.as_deref())?;
    if placemarks.is_empty() && named("NetworkLink").next().is_some() {
        return Err(
            Problem::new("it has no placemarks, only links to other files").help("read those instead")
        );
    }
    let is_text = |field: &Node| field.attribute("type").is_some_and(|ty| ty.ends_with("string"));
    let texts: Vec<_> =
        named("SimpleField").filter(is_text).filter_map(|field| field.attribute("name")).collect();
    let mut table = Table::of_features();
    table.declare_text("name");
    table.declare_text("description");
    for placemark in placemarks {
        let shape = placemark.children().find_map(|child| Shape::of(child).transpose()).transpose()?;
        table.begin_feature(shape.map(|shape| shape.wkt(shape.has_heights())).unwrap_or_default())?;
        for child in placemark.children() {
            match child.tag_name().name() {
                name @ ("name" | "description" | "address") => table.set(name, &text_in(child)),
                "TimeStamp" => table.set("timestamp", &text_in(child)),
                "TimeSpan" => child
                    .children()
                    .filter(Node::is_element)
                    .for_each(|end| table.set(end.tag_name().name(), &text_in(end))),
                _ => {}
            }
        }
        for datum in children(placemark, "ExtendedData").flat_map(|data| data.descendants()) {
            let Some(name) = datum.attribute("name").filter(|name| !name.is_empty()) else { continue };
            if texts.contains(&name) {
                table.declare_text(name);
            }
            match datum.tag_name().name() {
                "SimpleData" => table.set(name, &text_in(datum)),
                "Data" => table.set(name, &children(datum, "value").map(text_in).collect::<String>()),
                _ => {}
            }
        }
    }
    table.finish(examiner)
}

/// A layer is the placemarks in folders of one name, and `*` is all of them.
fn in_layer<'a, 'x>(mut placemarks: Vec<Node<'a, 'x>>, wanted: Option<&str>) -> Result<Vec<Node<'a, 'x>>> {
    if placemarks.is_empty() || wanted == Some("*") {
        return Ok(placemarks);
    }
    let mut folders = std::collections::HashMap::new();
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
            node.descendants().filter(|node| node.tag_name().name() == "coordinates").map(positions).collect()
        };
        Ok(Some(match element.tag_name().name() {
            "Point" => Self::Point(within(element)?.concat()),
            "LineString" | "LinearRing" => Self::Line(within(element)?.concat()),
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
