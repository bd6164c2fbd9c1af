"""Times many shapes of job on both engines, through `run` and through the compiled script."""

import argparse
from pathlib import Path

import duckdb
import harness
import psycopg
from harness import MAPC, agreement, timed, totals

# Layers made from the city's own, as DuckDB queries.
LAYERS = {
    "roads_ll": "SELECT id, ST_Transform(geom, 'EPSG:25833', 'EPSG:4326', true) AS geom FROM roads",
    "trees_ll": "SELECT id, ST_Transform(geom, 'EPSG:25833', 'EPSG:4326', true) AS geom FROM trees",
    "sensors_ll": "SELECT id, ST_Transform(geom, 'EPSG:25833', 'EPSG:4326', true) AS geom FROM sensors",
    "districts_ll": "SELECT id, ST_Transform(geom, 'EPSG:25833', 'EPSG:4326', true) AS geom FROM districts",
    "plots": "SELECT id, ST_Buffer(geom, 15, 2) AS geom FROM trees WHERE id % 12 = 0",
    "verges": "SELECT id, ST_Buffer(geom, 10, 2) AS geom FROM roads WHERE id % 4 = 0",
    "long_lines": "SELECT id, ST_Boundary(geom) AS geom FROM districts",
    "crowd": "SELECT id, ST_Point(390000 + id % 7, 5820000) AS geom FROM trees WHERE id % 6 = 0",
    "cluster": """SELECT id, CASE WHEN id % 5000 = 0 THEN ST_Point(id * 3, id * 10)
                  ELSE ST_Scale(ST_Translate(geom, 39e6, 58e7), 0.01, 0.01) END AS geom FROM trees WHERE id % 5 = 0""",
    "broad": f"SELECT id, {', '.join(f'id * {n} AS n{n}, md5(highway || {n}) AS t{n}' for n in range(24))}, geom FROM roads",
    "ten": "SELECT * FROM roads LIMIT 10",
}

MATCHES = {
    "nearest": "match nearest sensors k=3",
    "within": "match within sensors max_distance=200m",
    "intersects": "match intersects plots",
    "contains": "derive st_envelope(geom) as geom | match contains sensors",
    "inside": "match inside districts",
    "key": "match key trees on base.id = id",
    "custom": "match custom sensors on distance < 200m and no2 > base.id % 50",
}
REDUCES = {"none": "none id as found", "first": "first id as found", "agg": "agg array_agg(id) as found"}
FIRST = "reduce first id as found"

JOBS = {
    f"{kind} × {form}": f"roads {{ {match} | reduce {reduce} | project id, found"
    for kind, match in MATCHES.items()
    for form, reduce in REDUCES.items()
} | {
    "nearest × idw": "roads { match nearest sensors | reduce idw no2 | project id, no2",
    "lon/lat nearest": f"roads_ll {{ match nearest sensors_ll | {FIRST}",
    "lon/lat within": "sensors_ll { match within trees_ll max_distance=100m | reduce agg count(*) as n",
    "lon/lat length": "roads_ll { derive length() as metres",
    "polygon to polygon, nearest": f"verges {{ match nearest plots | {FIRST}",
    "polygon to polygon, overlap": f"verges {{ match intersects plots | {FIRST} by overlap desc",
    "long lines, nearest": f"long_lines {{ match nearest trees | {FIRST}",
    "long lines, within": "long_lines { match within trees max_distance=20m | reduce agg count(*) as n",
    "nearest long line": f"sensors {{ match nearest long_lines | {FIRST}",
    "near big polygons": "roads { match within districts max_distance=100m | reduce agg count(*) as n",
    "nearest big polygon": f"roads {{ match nearest districts where id % 10 = 0 | {FIRST}",
    "lon/lat, in big polygons": f"trees_ll {{ match intersects districts_ll | {FIRST}",
    "lon/lat, nearest big polygon": f"sensors_ll {{ match nearest districts_ll where id % 10 = 0 | {FIRST}",
    "cluster with outliers": f"cluster {{ match nearest cluster where id <> base.id | {FIRST}",
    "far from a cluster": f"sensors {{ match nearest cluster | {FIRST}",
    "identical points": f"crowd {{ match nearest crowd k=3 | {FIRST}",
    "k=100": "sensors { match nearest trees k=100 | reduce agg avg(height) as height",
    "where equals the row": f"roads {{ match nearest trees where id % 500 = base.id % 500 | {FIRST}",
    "where reads the row": f"roads {{ match nearest sensors where no2 > base.id % 60 | {FIRST}",
    "50 columns": f"broad {{ match nearest sensors | {FIRST}",
    "five matches": "roads { "
    + " | ".join(f"match nearest sensors k={k} | reduce agg max(no2) as m{k}" for k in range(1, 6)),
    "derive, where, sort": "trees { derive height * 2 as h | where h > 9 | sort h desc | derive seq() as n",
    "group, distinct": "trees { distinct by species, height | group by species agg avg(height) as height",
    "append, explode": "roads { append verges | explode",
    "dissolve": "plots { group by id % 100 as k agg st_union_agg(geom) as geom",
    "CSV in and out": f"roads_csv {{ match nearest sensors | {FIRST} | into file 'out.csv'",
    "GeoPackage in and out": f"roads_gpkg {{ match nearest sensors | {FIRST} | into file 'out.gpkg'",
    "ten rows": f"ten {{ match nearest stations | {FIRST}",
    "ten rows, many polygons": f"ten {{ match nearest plots | {FIRST}",
}

FORMATS = """source roads_csv = file 'roads.csv' geometry=geom crs=EPSG:25833
source roads_gpkg = file 'roads.gpkg'
"""


def prepare(folder: Path) -> str:
    """Makes the extra layers, and returns their `source` lines."""
    lines = harness.file_sources(tuple(LAYERS))
    if all((folder / name).exists() for name in ("roads.gpkg", *(f"{layer}.parquet" for layer in LAYERS))):
        return lines
    database = duckdb.connect()
    database.execute("LOAD spatial")
    for name in harness.LAYERS:
        file = folder / f"{name}.parquet"
        database.execute(f"CREATE VIEW {name} AS SELECT * EXCLUDE geometry, geometry::geometry AS geom FROM '{file}'")
    for name, query in LAYERS.items():
        crs = "EPSG:4326" if name.endswith("_ll") else "EPSG:25833"
        labelled = f"SELECT * REPLACE (ST_SetCRS(geom, '{crs}') AS geom) FROM ({query})"
        database.execute(f"COPY ({labelled}) TO '{folder / name}.parquet'")
    copies = "mapping copies from roads { into file 'roads.csv' | into file 'roads.gpkg' }"
    (folder / "job.map").write_text(harness.file_sources() + copies)
    timed([MAPC, "run", "job.map"], folder)
    return lines


def seconds(command: list[str], folder: Path, limit: int) -> str:
    try:
        return f"{timed(['timeout', str(limit), *command], folder).seconds:.2f}"
    except RuntimeError as error:
        return f"failed or over {limit}: {' '.join(str(error).split()[len(command) + 3 :])[:150]}"


def same_rows(file: Path, url: str, table: str) -> str:
    """Whether the engines' last results agree in their count of rows, and in what each row found."""
    result = duckdb.read_parquet(str(file))
    types = {name: str(type_) for name, type_ in zip(result.columns, result.types)}
    names = [name for name in ("found", "n", "no2", "height", "metres", "m5") if name in types and "id" in types]
    checked = tuple(f"{name}[1]" if types[name].endswith("[]") else name for name in names)
    with psycopg.connect(url) as connection:
        on_server = connection.execute(totals(checked, table)).fetchone()
    return agreement(duckdb.sql(totals(checked, f"'{file}'")).fetchone(), on_server)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--only", nargs="+", default=[""], help="jobs whose name holds one of these")
    parser.add_argument("--engine", nargs="+", choices=["duckdb", "postgis"], default=["duckdb", "postgis"])
    parser.add_argument("--no-scripts", action="store_true", help="time `mapc run` alone")
    parser.add_argument("--limit", type=int, default=120, help="seconds to allow a job")
    args = parser.parse_args()
    harness.install_extensions()
    folder = harness.city_folder(args.scale)
    extra = prepare(folder)
    url = harness.database(args.scale, tuple(LAYERS)) if "postgis" in args.engine else ""
    tables = harness.table_sources(args.scale, (*harness.LAYERS, *LAYERS))
    program = harness.duckdb_program()
    ways = [(engine, way) for engine in args.engine for way in (["run"] if args.no_scripts else ["run", "script"])]
    headings = " | ".join(f"{engine} {way}" for engine, way in ways)
    print(f"| Job | {headings} | Same rows |\n|---|{'--:|' * len(ways)}---|")
    for name, body in JOBS.items():
        if not any(word in name for word in args.only):
            continue
        cells = []
        for engine, way in ways:
            on_server = engine == "postgis"
            sources = tables if on_server else harness.file_sources() + extra
            target = f"table city{args.scale}.wide" if on_server else "file 'out.parquet'"
            into = "" if "into file" in body else f"| into {target}"
            (folder / "wide.map").write_text(f"{sources}{FORMATS}mapping job from {body} {into} }}\n")
            database = ["--db", url] if on_server else []
            command = [MAPC, "run", "wide.map", *database]
            if on_server:
                timed(["psql", url, "-c", f"DROP TABLE IF EXISTS city{args.scale}.wide"], folder)
            if way == "script" and on_server and not into:
                cells.append("")
                continue
            if way == "script":
                (folder / "wide.sql").write_text(timed([MAPC, "compile", "wide.map", *database], folder).stdout)
                command = ["psql", url, "-qf", "wide.sql"] if on_server else [program, "-f", "wide.sql"]
            cells.append(seconds(command, folder, args.limit))
        is_comparable = len(args.engine) == 2 and "into file" not in body and "failed" not in "".join(cells)
        cells.append(same_rows(folder / "out.parquet", url, f"city{args.scale}.wide") if is_comparable else "")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
