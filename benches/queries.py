"""The twelve queries of Apache Sedona's SpatialBench, as pipelines and as SQL. Distances are in degrees, as there."""

from dataclasses import dataclass

SOURCES = {
    "trip": "file 'trip.parquet' geometry=t_pickuploc crs=EPSG:4326",
    "dropoff": "file 'trip.parquet' geometry=t_dropoffloc crs=EPSG:4326",
    "journey": "file 'trip.parquet' geometry=t_pickuploc crs=EPSG:4326 { t_dropoffloc: geometry }",
    "building": "file 'building.parquet' geometry=b_boundary crs=EPSG:4326",
    "zone": "file 'zone.parquet' geometry=z_boundary crs=EPSG:4326",
    "customer": "file 'customer.parquet'",
}

# These read the same in a pipeline and in SQL.
CENTRE = "st_point(-111.761, 34.8697)"
TOWN = "st_geomfromtext('POLYGON((-111.906 34.7347, -111.616 34.7347, -111.616 35.0047, -111.906 35.0047, -111.906 34.7347))')"
REGION = "st_geomfromtext('POLYGON((-112.211 34.4197, -111.311 34.4197, -111.311 35.3197, -112.211 35.3197, -112.211 34.4197))')"
SECONDS = "avg(date_part('epoch', t_dropofftime) - date_part('epoch', t_pickuptime)) as seconds"
MONTH = "date_trunc('month', t_pickuptime)"

PICKUP, DROPOFF, ZONE, BUILDING = (
    f"ST_GeomFromWKB({column})" for column in ("t_pickuploc", "t_dropoffloc", "z_boundary", "b_boundary")
)


@dataclass
class Query:
    sources: tuple[str, ...]  # The first is the base.
    stages: str
    sql: str
    has_spatial_join: bool = True

    def text(self) -> str:
        sources = "".join(f"source {name} = {SOURCES[name]}\n" for name in self.sources)
        return f"{sources}mapping job from {self.sources[0]} {{\n        {self.stages}\n}}\n"


QUERIES = {
    "q1": Query(
        ("trip",),
        f"""where st_dwithin(geom, {CENTRE}, 0.45)
        | project t_tripkey, st_x(geom) as lon, st_y(geom) as lat, t_pickuptime, st_distance(geom, {CENTRE}) as away
        | sort away, t_tripkey""",
        f"""SELECT t_tripkey, ST_X({PICKUP}) AS lon, ST_Y({PICKUP}) AS lat, t_pickuptime,
                   ST_Distance({PICKUP}, {CENTRE}) AS away
        FROM trip WHERE ST_DWithin({PICKUP}, {CENTRE}, 0.45) ORDER BY away, t_tripkey""",
        has_spatial_join=False,
    ),
    "q2": Query(
        ("trip", "zone"),
        """match intersects zone where z_name = 'Coconino County'
        | group agg count(*) as trips""",
        f"""SELECT count(*) AS trips FROM trip
        WHERE ST_Intersects({PICKUP}, (SELECT {ZONE} FROM zone WHERE z_name = 'Coconino County' LIMIT 1))""",
    ),
    "q3": Query(
        ("trip",),
        f"""where st_dwithin(geom, {TOWN}, 0.045)
        | group by {MONTH} as month
          agg count(*) as trips, avg(t_distance) as driven, {SECONDS}, avg(t_fare) as fare
        | sort month""",
        f"""SELECT {MONTH} AS month, count(*) AS trips, avg(t_distance::double) AS driven, {SECONDS},
                   avg(t_fare::double) AS fare
        FROM trip WHERE ST_DWithin({PICKUP}, {TOWN}, 0.045) GROUP BY 1 ORDER BY 1""",
        has_spatial_join=False,
    ),
    "q4": Query(
        ("trip", "zone"),
        """sort t_tip desc, t_tripkey
        | limit 1000
        | match inside zone | reduce none z_zonekey, z_name
        | group by z_zonekey, z_name agg count(*) as trips
        | sort trips desc, z_zonekey""",
        f"""WITH generous AS (SELECT t_pickuploc FROM trip ORDER BY t_tip DESC, t_tripkey LIMIT 1000)
        SELECT z_zonekey, z_name, count(*) AS trips FROM zone JOIN generous ON ST_Within({PICKUP}, {ZONE})
        GROUP BY 1, 2 ORDER BY trips DESC, z_zonekey""",
    ),
    "q5": Query(
        ("dropoff", "customer"),
        f"""match key customer on base.t_custkey = c_custkey | reduce none c_custkey, c_name
        | group by c_custkey, c_name, {MONTH} as month
          agg st_area(st_convexhull(st_collect(array_agg(geom)))) as hull, count(*) as trips
        | where trips > 5
        | sort trips desc, c_custkey""",
        f"""SELECT c_custkey, c_name, {MONTH} AS month,
                   ST_Area(ST_ConvexHull(ST_Collect_Agg({DROPOFF}))) AS hull, count(*) AS trips
        FROM trip JOIN customer ON t_custkey = c_custkey
        GROUP BY 1, 2, 3 HAVING count(*) > 5 ORDER BY trips DESC, c_custkey""",
        has_spatial_join=False,
    ),
    "q6": Query(
        ("zone", "trip"),
        f"""where st_intersects(geom, {REGION})
        | match contains trip keep_unmatched=false
        | reduce agg count(*) as trips, avg(t_totalamount) as paid, {SECONDS}
        | project z_zonekey, z_name, trips, paid, seconds
        | sort trips desc, z_zonekey""",
        f"""SELECT z_zonekey, z_name, count(*) AS trips, avg(t_totalamount::double) AS paid, {SECONDS}
        FROM trip JOIN zone ON ST_Within({PICKUP}, {ZONE}) WHERE ST_Intersects({REGION}, {ZONE})
        GROUP BY 1, 2 ORDER BY trips DESC, z_zonekey""",
    ),
    "q7": Query(
        ("journey",),
        """project t_tripkey, t_distance, st_length(st_makeline(geom, t_dropoffloc)) / 0.000009 as straight,
          t_distance / straight as detour
        | sort detour desc, t_distance desc, t_tripkey""",
        f"""SELECT *, t_distance::double / nullif(straight, 0) AS detour FROM (
            SELECT t_tripkey, t_distance, ST_Length(ST_MakeLine({PICKUP}, {DROPOFF})) / 0.000009 AS straight FROM trip)
        ORDER BY detour DESC NULLS LAST, t_distance DESC, t_tripkey""",
        has_spatial_join=False,
    ),
    "q8": Query(
        ("building", "trip"),
        """match within trip max_distance=0.0045 metric=planar keep_unmatched=false
        | reduce agg count(*) as trips
        | project b_buildingkey, b_name, trips
        | sort trips desc, b_buildingkey""",
        f"""SELECT b_buildingkey, b_name, count(*) AS trips
        FROM trip JOIN building ON ST_DWithin({PICKUP}, {BUILDING}, 0.0045)
        GROUP BY 1, 2 ORDER BY trips DESC, b_buildingkey""",
    ),
    "q9": Query(
        ("building",),
        """match intersects building where b_buildingkey > base.b_buildingkey
        | project b_buildingkey as one, other.b_buildingkey as another, st_area(geom) as one_area,
          st_area(other.geom) as another_area, st_area(st_intersection(geom, other.geom)) as shared
        | derive if(shared = 0, 0, coalesce(shared / (one_area + another_area - shared), 1)) as iou
        | sort iou desc, one, another""",
        f"""WITH shapes AS (SELECT b_buildingkey AS id, {BUILDING} AS shape FROM building)
        SELECT *, CASE WHEN shared = 0 THEN 0
                  ELSE coalesce(shared / nullif(one_area + another_area - shared, 0), 1) END AS iou
        FROM (SELECT a.id AS one, b.id AS another, ST_Area(a.shape) AS one_area, ST_Area(b.shape) AS another_area,
                     ST_Area(ST_Intersection(a.shape, b.shape)) AS shared
              FROM shapes a JOIN shapes b ON ST_Intersects(a.shape, b.shape) AND b.id > a.id)
        ORDER BY iou DESC, one, another""",
    ),
    "q10": Query(
        ("zone", "trip"),
        f"""match contains trip
        | reduce agg {SECONDS}, avg(t_distance) as driven, count(*) as trips
        | project z_zonekey, z_name, seconds, driven, trips
        | sort seconds desc, z_zonekey""",
        f"""SELECT z_zonekey, z_name, {SECONDS}, avg(t_distance::double) AS driven, count(t_tripkey) AS trips
        FROM zone LEFT JOIN trip ON ST_Within({PICKUP}, {ZONE})
        GROUP BY 1, 2 ORDER BY seconds DESC NULLS LAST, z_zonekey""",
    ),
    "q11": Query(
        ("journey", "zone"),
        """match inside zone | reduce none z_zonekey as origin
        | derive t_dropoffloc as geom
        | match inside zone where z_zonekey <> base.origin
        | group agg count(*) as crossings""",
        f"""SELECT count(*) AS crossings FROM trip
        JOIN zone origin ON ST_Within({PICKUP}, ST_GeomFromWKB(origin.z_boundary))
        JOIN zone goal ON ST_Within({DROPOFF}, ST_GeomFromWKB(goal.z_boundary))
        WHERE goal.z_zonekey <> origin.z_zonekey""",
    ),
    "q12": Query(
        ("trip", "building"),
        """match nearest building k=5 metric=planar
        | project t_tripkey as id, other.b_buildingkey as found, distance
        | sort distance, found""",
        f"""WITH t AS (SELECT t_tripkey, {PICKUP} AS geometry FROM trip),
             b AS (SELECT b_buildingkey, {BUILDING} AS geometry FROM building)
        SELECT t_tripkey AS id, b_buildingkey AS found, ST_Distance(t.geometry, b.geometry) AS distance
        FROM t JOIN b ON ST_KNN(t.geometry, b.geometry, 5, false) ORDER BY distance, found""",
    ),
}
