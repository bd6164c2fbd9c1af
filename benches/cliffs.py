"""Times jobs that a poor plan makes many times slower, each beside what plain SQL or a library needs."""

import os
from functools import partial
from pathlib import Path

import city
import geopandas as gpd
import harness
import psycopg
import shapely
from harness import Run, Timing, totals
from peers import BOX
from race import Race, Rivals, Totals, file_totals


def indexed(name: str, column: str, value: str, rows: str) -> str:
    return f"""CREATE TABLE {name} AS SELECT id, ({value})::{column} AS geom FROM {rows};
        ALTER TABLE {name} ADD PRIMARY KEY (id); CREATE INDEX ON {name} USING gist (geom); ANALYZE {name}"""


RELATIONS = {
    "roads_untyped": indexed("roads_untyped", "geometry(Geometry, 25833)", "geom", "roads"),
    "districts_untyped": indexed("districts_untyped", "geometry(Geometry, 25833)", "geom", "districts"),
    "few": indexed("few", "geometry(LineString, 25833)", "geom", "roads WHERE id <= 10"),
    "few_geography": indexed(
        "few_geography", "geography(LineString)", "ST_Transform(geom, 4326)", "roads WHERE id <= 10"
    ),
    "trees_geography": indexed("trees_geography", "geography(Point)", "ST_Transform(geom, 4326)", "trees"),
    "trees_4326": indexed("trees_4326", "geometry(Point, 4326)", "ST_Transform(geom, 4326)", "trees"),
    "trees_view": "CREATE VIEW trees_view AS SELECT id, species, geom FROM trees",
}

NEAREST = "match nearest | reduce first id as found"
WITHIN = "match within max_distance=100m | reduce none id as found"
PAIRS = "SELECT b.id, e.id AS found FROM {base} b"
NEAR = PAIRS + " JOIN {other} e ON ST_DWithin(b.geom, e.geom, 100)"

# The base, the other table, the stages and the hand-written SQL.
TABLE_JOBS = {
    "untyped-columns": (
        "roads_untyped",
        "districts_untyped",
        "match intersects | reduce none id as found",
        PAIRS + " JOIN {other} e ON ST_Intersects(b.geom, e.geom)",
    ),
    "view-nearest": (
        "few",
        "trees_view",
        NEAREST,
        PAIRS + ", LATERAL (SELECT id FROM {other} ORDER BY geom <-> b.geom LIMIT 1) e",
    ),
    "view-within": ("few", "trees_view", WITHIN, NEAR),
    "geography-nearest": (
        "few_geography",
        "trees_geography",
        NEAREST,
        # The index measures on a sphere, so its first few are ranked again.
        PAIRS
        + """, LATERAL (SELECT id FROM (SELECT * FROM {other} ORDER BY geom <-> b.geom LIMIT 5) near
               ORDER BY ST_Distance(geom, b.geom) LIMIT 1) e""",
    ),
    "geography-within": ("few_geography", "trees_geography", WITHIN, NEAR),
    "crs-nearest": (
        "few",
        "trees_4326",
        NEAREST,
        # The nearest in degrees bounds the search for the nearest in metres.
        PAIRS
        + """, LATERAL (SELECT ST_Distance(ST_Transform(geom, 25833), b.geom) + 1 AS reach FROM {other}
               ORDER BY geom <-> ST_Transform(b.geom, 4326) LIMIT 1) bound,
             LATERAL (SELECT id FROM {other} WHERE geom && ST_Transform(ST_Expand(b.geom, reach), 4326)
               ORDER BY ST_Distance(ST_Transform(geom, 25833), b.geom) LIMIT 1) e""",
    ),
    "crs-within": (
        "few",
        "trees_4326",
        WITHIN,
        PAIRS
        + """ JOIN {other} e ON e.geom && ST_Transform(ST_Expand(b.geom, 101), 4326)
              AND ST_Distance(b.geom, ST_Transform(e.geom, 25833)) <= 100""",
    ),
}

CONDITIONS = {
    "custom-distance": "st_distance(base.geom, geom) < 20",
    "custom-or": "st_intersects(base.geom, geom) or st_dwithin(base.geom, geom, 20)",
}
GLOBS = {"glob-shapefiles": "shp", "glob-geopackages": "gpkg"}
EXPRESSIONS = {
    "nested-divisions": "no2 / (1 + " * 18 + "no2" + ")" * 18,
    "long-sum": " + ".join(f"no2 * {number}" for number in range(1, 401)),
}
JOBS = [*TABLE_JOBS, *CONDITIONS, *GLOBS, *(f"{name}-again" for name in GLOBS), "bbox", "spilling", *EXPRESSIONS]


def cliffs_folder() -> Path:
    folder, layers = harness.DATA / "cliffs", harness.city_folder(1)
    if folder.exists():
        return folder
    unfinished = folder.with_suffix(".partial")
    (unfinished / "parts").mkdir(parents=True, exist_ok=True)
    for name in ("roads", "trees", "sensors"):
        layer = gpd.read_parquet(layers / f"{name}.parquet")
        layer.to_parquet(unfinished / f"{name}.parquet", row_group_size=50_000)
        if name != "sensors":
            layer[:50_000].to_parquet(unfinished / f"some_{name}.parquet")
    trees = gpd.read_parquet(unfinished / "some_trees.parquet")
    for number in range(1_000):
        for extension in GLOBS.values():
            trees[number * 50 : (number + 1) * 50].to_file(unfinished / "parts" / f"{number:03}.{extension}")
    places = city.layer(shapely.points(city.City(1).places(2_000_000)))
    in_order_of_place = places.iloc[places.hilbert_distance().argsort()]
    in_order_of_place.to_parquet(
        unfinished / "places.parquet", index=False, write_covering_bbox=True, row_group_size=50_000
    )
    return unfinished.rename(folder)


def on_tables(race: Race, name: str) -> None:
    base, other, stages, reference = TABLE_JOBS[name]
    url = harness.database(1)
    with psycopg.connect(url, autocommit=True, options="-c search_path=city1,public") as connection:
        for relation in (base, other):
            if connection.execute("SELECT to_regclass(%s)", [relation]).fetchone() == (None,):
                connection.execute(RELATIONS[relation])
        text = f"""{harness.table_sources(1, (base, other))}mapping job from {base} with {other} {{
            {stages} | project id, found | into table city1.result }}\n"""
        run = race.mapc(cliffs_folder() / f"{name}.map", text, "--db", url)

        def ours() -> Timing:
            connection.execute("DROP TABLE IF EXISTS result")
            return run()

        def rows() -> Totals:
            return connection.execute(totals(("found",), "result")).fetchone()

        theirs = partial(harness.timed_insert, connection, "result", reference.format(base=base, other=other))
        race.report(name, ours, {"hand-written SQL": theirs}, rows)


def on_files(race: Race, name: str) -> None:
    folder = cliffs_folder()
    sql = partial(race.plain_duckdb, folder / f"{name}.sql")
    rivals: Rivals

    def mapc(file: str, sources: str, mapping: str, *options: str) -> Run:
        text = f"{sources}mapping job from {mapping} }}\n"
        return race.mapc(folder / f"{file}.map", text, "-o", "out.parquet", *options)

    if name in CONDITIONS:
        sources = harness.file_sources(("some_roads", "some_trees"))
        mapping = "some_roads { match custom some_trees on CONDITION | reduce none id as found | project id, found"
        ours = mapc(name, sources, mapping.replace("CONDITION", CONDITIONS[name]))
        join = """SELECT b.id, e.id AS found FROM 'some_roads.parquet' b JOIN 'some_trees.parquet' e
            ON ST_DWithin(b.geometry, e.geometry, 20)"""
        rivals = {
            "mapc, `distance < 20`": mapc("custom-needed", sources, mapping.replace("CONDITION", "distance < 20")),
            "plain DuckDB": sql(join, "LOAD spatial;\n"),
        }
    elif name in EXPRESSIONS:
        ours = mapc(name, harness.file_sources(("sensors",)), f"sensors {{ project id, {EXPRESSIONS[name]} as value")
        rivals = {"plain DuckDB": sql(f"SELECT id, {EXPRESSIONS[name]} AS value FROM 'sensors.parquet'")}
    elif name == "spilling":
        sources = harness.file_sources(("roads", "trees"))
        mapping = "roads { match within trees max_distance=50m | reduce agg array_agg(id) as found | project id, found"
        ours = mapc(name, sources, mapping, "--memory-limit", "250MB")
        lists = """SELECT id, coalesce(found, []) AS found FROM 'roads.parquet' LEFT JOIN (
            SELECT b.id, list(e.id ORDER BY round(ST_Distance(b.geometry, e.geometry), 6), e.id) AS found
            FROM 'roads.parquet' b JOIN 'trees.parquet' e ON ST_DWithin(b.geometry, e.geometry, 50) GROUP BY b.id
            ) USING (id)"""
        rivals = {
            "mapc, no limit": mapc(name, sources, mapping),
            "plain DuckDB, no limit": sql(lists, "LOAD spatial;\n"),
        }
    elif name == "bbox":
        mapping = f"places {{ where st_intersects(geom, st_makeenvelope{BOX}) | project id, geom"
        ours = mapc(name, harness.file_sources(("places",)), mapping)
        rivals = {"GeoPandas": partial(harness.peer, "GeoPandas", name, folder)}
    else:
        pattern = f"parts/*.{GLOBS[name.removesuffix('-again')]}"
        read = mapc(name, f"source parts = file '{pattern}'\n", "parts { project id, species, height, geom")

        def ours() -> Timing:
            # mapc keeps each file's description until the file changes.
            if name in GLOBS:
                for file in folder.glob(pattern):
                    os.utime(file)
            return read()

        if name not in GLOBS:
            harness.timed([harness.MAPC, "check", f"{name}.map"], folder)
        rivals = {"GeoPandas": partial(harness.peer, "GeoPandas", pattern, folder)}
    race.report(name, ours, rivals, partial(file_totals, folder / "out.parquet"))


def main() -> None:
    race = Race.from_arguments(__doc__, JOBS)
    for name in race.chosen:
        (on_tables if name in TABLE_JOBS else on_files)(race, name)


if __name__ == "__main__":
    main()
