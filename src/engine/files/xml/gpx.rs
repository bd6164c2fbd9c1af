//! GPX's waypoints, routes and tracks, under the names that GDAL has for them. GDAL itself would
//! guess the types of extensions, and lose leading zeros and long ids.

use std::path::Path;

use roxmltree::Node;

use super::table::Table;
use super::{bracketed, children, fault_at, parse, text_of};
use crate::engine::files::problem::Result;
use crate::engine::files::relation::choose;
use crate::engine::files::{Examined, Examiner};
use crate::types::same_name;

/// Each with the path to its elements, and the columns that number the steps of that path.
const LAYERS: [(&str, &[&str], &[&str]); 5] = [
    ("waypoints", &["wpt"], &[]),
    ("routes", &["rte"], &[]),
    ("tracks", &["trk"], &[]),
    ("route_points", &["rte", "rtept"], &["route_fid", "route_point_id"]),
    ("track_points", &["trk", "trkseg", "trkpt"], &["track_fid", "track_seg_id", "track_seg_point_id"]),
];
const TEXTS: [&str; 6] = ["name", "cmt", "desc", "src", "sym", "type"];

pub fn examine(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let text = text_of(path, examiner)?;
    let document = parse(&text)?;
    let root = document.root_element();
    let wanted = examiner.settings.layer.as_deref();
    // Unasked, a file's tracks are lines, not also points.
    let is_offered = |(_, steps, _): &(&str, &[&'static str], _)| {
        wanted.is_some() || (steps.len() == 1 && children(root, steps[0]).next().is_some())
    };
    let layers: Vec<_> = LAYERS.into_iter().filter(is_offered).collect();
    let (_, steps, numbers) =
        choose(&layers, wanted, |layer| layer.0.into(), |layer, name| same_name(layer.0, name))?;
    let mut elements = vec![(root, Vec::new())];
    for step in *steps {
        let descend = |(parent, places): (_, Vec<usize>)| {
            children(parent, step)
                .enumerate()
                .map(move |(place, child)| (child, [&places[..], &[place]].concat()))
        };
        elements = elements.into_iter().flat_map(descend).collect();
    }
    let mut table = Table::of_features();
    for (element, places) in elements {
        table.begin_feature(shape(element)?)?;
        numbers.iter().zip(places).for_each(|(name, place)| table.set(name, &place.to_string()));
        table.declare_text("name");
        for child in element.children().filter(Node::is_element) {
            match child.tag_name().name() {
                "rtept" | "trkseg" => {}
                "extensions" => child
                    .children()
                    .filter(Node::is_element)
                    .for_each(|own| table.add(own, own.tag_name().name())),
                name => {
                    if TEXTS.contains(&name) {
                        table.declare_text(name);
                    }
                    table.add(child, name);
                }
            }
        }
    }
    table.finish(examiner)
}

fn shape(element: Node) -> Result<String> {
    let line =
        |parent, name| Ok(bracketed(children(parent, name).map(position).collect::<Result<Vec<_>>>()?));
    Ok(match element.tag_name().name() {
        "rte" => format!("LINESTRING {}", line(element, "rtept")?),
        "trk" => {
            let segments = children(element, "trkseg").map(|segment| line(segment, "trkpt"));
            format!("MULTILINESTRING {}", bracketed(segments.collect::<Result<Vec<_>>>()?))
        }
        _ => format!("POINT ({})", position(element)?),
    })
}

fn position(point: Node) -> Result<String> {
    match ["lon", "lat"].map(|name| point.attribute(name)?.trim().parse::<f64>().ok()) {
        [Some(x), Some(y)] => Ok(format!("{x} {y}")),
        _ => Err(fault_at(point, "a point whose `lat` and `lon` are not both numbers")),
    }
}
