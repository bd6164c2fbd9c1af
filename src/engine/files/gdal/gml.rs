//! GML, as files and as the answers of a WFS.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use super::{Layer, link, rework};
use crate::engine::files::pages::Page;
use crate::engine::files::problem::{Problem, Result};
use crate::engine::files::{Examined, Examiner, xml};
use crate::types::Type;

pub fn gml(path: &Path, examiner: &mut Examiner) -> Result<Examined> {
    let text = xml::as_utf8(path, examiner)?;
    let (members, page) = outline(&text)?;
    // Without a usable schema GDAL writes one beside the file, so it first gets a link in the cache.
    let folder = examiner.copies.write_folder(|folder| {
        link(path, &folder.join("data.gml"))?;
        if path.with_extension("xsd").exists() {
            fs::copy(path.with_extension("xsd"), folder.join("data.xsd"))?;
        }
        Ok(())
    })?;
    let mut layer = Layer::chosen(&folder.join("data.gml"), "GML", examiner)?;
    // GDAL counts only as far as it gets.
    layer.header.feature_count =
        layer.header.feature_count.max(members.get(&layer.header.name).copied().unwrap_or(-1));
    let found = if folder.join("data.gfs").exists() {
        // Lacking a schema, every field is text: GDAL's own guesses would lose leading zeros.
        layer.untyped =
            (0..layer.columns.len()).filter(|&position| layer.columns[position].ty == Type::Text).collect();
        rework::copy(layer, examiner)
    } else {
        if !path.with_extension("gfs").exists()
            && path.with_extension("xsd").exists()
            && layer.path.ends_with("data.gml")
        {
            layer.path = path.to_owned();
        }
        layer.tried(examiner)
    }?;
    Ok(Examined { page: Some(Page { rows: page.rows.max(found.rows.unwrap_or(0)), ..page }), ..found })
}

/// How many features of each type the file has, and how many it should have.
fn outline(path: &Path) -> Result<(HashMap<String, i64>, Page)> {
    let (mut members, mut page, mut is_refusal) = (HashMap::new(), Page::default(), false);
    let mut returned = None;
    xml::walk(BufReader::with_capacity(1 << 16, File::open(path)?), |around, element| {
        let name = element.local_name();
        let attribute = |name| element.try_get_attribute(name).ok().flatten();
        let number = |name| attribute(name)?.value.parse::<u64>().ok();
        match around {
            [] => {
                is_refusal = name.as_ref().ends_with("ExceptionReport");
                (page.total, page.has_next) = (number("numberMatched"), attribute("next").is_some());
                returned = number("numberReturned").or(number("numberOfFeatures"));
            }
            [.., collection, member]
                if ["member", "featureMember", "featureMembers"].contains(&member.as_str())
                    && (around.len() == 2 || collection == "FeatureCollection")
                    && name.as_ref() != "FeatureCollection" =>
            {
                *members.entry(name.as_ref().to_owned()).or_insert(0) += 1;
                page.rows += 1;
            }
            _ => {}
        }
    })?;
    if is_refusal {
        return Err(Problem::new("it is a server's report of an error, not features"));
    }
    page.total = page.total.or(returned.filter(|&returned| returned > page.rows));
    Ok((members, page))
}
