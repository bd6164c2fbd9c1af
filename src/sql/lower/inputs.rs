//! Reads a source or an earlier mapping's output into the working CRS.

use std::collections::BTreeMap;

use super::Lowering;
use super::query::{Key, Query, Rows};
use crate::crs::{Crs, CrsKind};
use crate::ir::{Column, ColumnId, Input, Relation};

/// A relation that is ready for any number of readers.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    pub rows: Rows,
    pub named: BTreeMap<String, ColumnId>,
    pub geom: Option<ColumnId>,
    pub unseen: Option<ColumnId>,
    pub crs: Option<Crs>,
}

impl Lowering<'_> {
    /// The relation's rows under the input's own ids, so that a relation can meet itself.
    pub fn input(&mut self, input: &Input) -> Rows {
        let layer = self.layer(&input.relation);
        self.under_own_ids(&layer, input)
    }

    pub fn under_own_ids(&mut self, layer: &Layer, input: &Input) -> Rows {
        let named = input.columns.iter().map(|(id, name)| (Some(*id), layer.named.get(name).copied()));
        let mut rows = Rows { columns: BTreeMap::new(), order: Vec::new(), ..layer.rows.clone() };
        for pair in named.chain([(input.geom, layer.geom), (input.unseen, layer.unseen)]) {
            let (Some(own), Some(stored)) = pair else { continue };
            rows.columns.insert(own, layer.rows.columns[&stored].clone());
            self.inherit(own, stored);
        }
        for key in &layer.rows.order {
            let id = self.helper("row", self.ty(key.id).clone());
            rows.columns.insert(id, layer.rows.columns[&key.id].clone());
            rows.order.push(Key { id, ..*key });
        }
        rows.indexed = layer.rows.indexed.and(input.geom);
        if let (None, None, Some(geom)) = (&self.mapping.crs, &self.visible_srid, layer.geom) {
            let (geom, from) = (&layer.rows.columns[&geom], &layer.rows.from);
            let srid = format!("(SELECT ST_SRID({geom}) FROM {from} AS r WHERE {geom} IS NOT NULL LIMIT 1)");
            self.visible_srid = Some(format!("coalesce({srid}, 0)"));
        }
        rows
    }

    /// What the relation's layer is known by, in the working CRS.
    pub fn layer_key(&self, relation: &Relation) -> (Relation, Option<String>) {
        (relation.clone(), self.mapping.crs.as_ref().map(|crs| crs.definition.clone()))
    }

    fn layer(&mut self, relation: &Relation) -> Layer {
        let key = self.layer_key(relation);
        if let Some(layer) = self.layers.get(&key) {
            return layer.clone();
        }
        let layer = match relation {
            Relation::Source(index) => {
                let source = &self.program.sources[*index];
                let span = self.span.replace(source.span);
                let layer = self.source(source, &self.liveness.relations[relation]);
                self.span = span;
                layer
            }
            Relation::Mapping(_) | Relation::Rejects { .. } => {
                self.reprojected(self.results[relation].clone())
            }
        };
        self.layers.insert(key, layer.clone());
        layer
    }

    fn reprojected(&mut self, layer: Layer) -> Layer {
        let (Some(from), Some(to)) = (&layer.crs, &self.mapping.crs) else { return layer };
        if from.is_same_as(to) {
            return layer;
        }
        let mut query = Query::of(&layer.rows, "r");
        let mut layer = layer.clone();
        for id in layer.rows.ids() {
            let Column { name, ty, .. } = self.columns[id.0].clone();
            let transform =
                |this: &mut Self, geometry: &str| this.transform(geometry, from, to, this.edges_of(id));
            let Some(sql) = self.with_each_geometry(&query.sql(id), &ty, transform) else {
                query.keep([id]);
                continue;
            };
            // Under a new id, since what is known of it changes, and other mappings still read the old one.
            let moved = self.new_column(&name, ty);
            query.add(moved, sql);
            self.inherit(moved, id);
            self.note_reprojection(moved, from, to);
            layer
                .named
                .values_mut()
                .chain(&mut layer.geom)
                .filter(|it| **it == id)
                .for_each(|it| *it = moved);
        }
        let rows = self.finish(query, "reprojecting");
        let rows = self.store(rows, "reprojected", "Reproject an earlier mapping's rows");
        Layer { rows, crs: Some(to.clone()), ..layer }
    }

    /// Records what holds of the geometry `id`, which has come from another CRS.
    pub fn note_reprojection(&mut self, id: ColumnId, from: &Crs, to: &Crs) {
        self.spherical.remove(&id);
        self.reprojected.insert(id);
        if from.kind != CrsKind::LonLat && to.kind == CrsKind::LonLat {
            self.in_range.insert(id);
        }
    }
}
