"""Times mapc against its peers, checks that their rows agree, and prints Markdown tables."""

import argparse
import math
from dataclasses import dataclass
from functools import partial

import duckdb
import harness
import psycopg
from harness import MAPC, Timing, agreement, best, peer, timed, totals
from queries import QUERIES

IDW = """from roads {
  match nearest grid k=4 where run = (select max(run) from grid)
  | reduce idw no2, pm10, pm25, min(distance) as distance
  | project id, no2, pm10, pm25, distance"""

FIRST = "| reduce first id as found, distance as distance | project id, found, distance"


@dataclass
class FileJob:
    name: str
    mapping: str
    peers: tuple[str, ...]
    # Numbers that add up to the same total in every tool's rows, weighted by the row's id.
    checked: tuple[str, ...] = ("found", "distance")


FILE_JOBS = [
    FileJob("nearest tree", f"from roads {{ match nearest trees {FIRST}", ("GeoPandas", "SedonaDB")),
    FileJob(
        "3 nearest sensors",
        "from roads { match nearest sensors k=3 | reduce agg array_agg(sensor_id) as found | project id, found",
        ("SedonaDB",),
        ("hash(found) % 1000",),
    ),
    FileJob("nearest sensor", f"from roads {{ match nearest sensors {FIRST}", ("GeoPandas", "duck soup")),
    FileJob(
        "trees within 50 m",
        "from roads { match within trees max_distance=50m | reduce agg count(*) as found | project id, found",
        ("SedonaDB", "plain DuckDB", "GeoPandas"),
        ("found",),
    ),
    FileJob(
        "tree to district",
        "from trees { match intersects districts | reduce none id as found | project id, found",
        ("SedonaDB", "GeoPandas", "plain DuckDB"),
        ("found",),
    ),
    FileJob(
        "lon, lat, MGRS, geohash",
        "from trees { project id, lon() as lon, lat() as lat, mgrs() as mgrs, geohash() as geohash, geom",
        ("duck soup",),
        ("lon", "lat", "hash(mgrs[:11]) % 1000", "hash(geohash[:9]) % 1000"),
    ),
    FileJob("IDW of three lists", IDW, ()),
    FileJob("SpatialBench Q12", QUERIES["q12"].text(), ("PyCanopy", "SedonaDB"), ("distance",)),
]


@dataclass
class TableJob:
    name: str
    mapping: str
    reference: str
    checked: tuple[str, ...]
    # The reference compares all pairs, which at ten times the rows takes half an hour.
    is_quadratic: bool = False


TABLE_JOBS = [
    TableJob(
        "nearest station, on the spheroid",
        f"from roads_4326 {{ match nearest stations_4326 {FIRST}",
        """SELECT b.id, e.id AS found, ST_Distance(b.geom::geography, e.geom::geography) AS distance
           FROM roads_4326 b JOIN LATERAL (SELECT * FROM stations_4326 e
             ORDER BY ST_Distance(b.geom::geography, e.geom::geography) LIMIT 1) e ON true""",
        ("distance",),
        is_quadratic=True,
    ),
    TableJob(
        "3 nearest sensors as JSON",
        "from roads { match nearest sensors k=3 | reduce agg jsonb_agg(sensor_id) as found | project id, found",
        """SELECT b.id, coalesce(jsonb_agg(e.sensor_id), '[]') AS found FROM roads b JOIN LATERAL (
             SELECT * FROM sensors e ORDER BY b.geom <-> e.geom LIMIT 3) e ON true GROUP BY b.id""",
        ("(SELECT sum(hashtext(s) % 1000 + 1000) FROM jsonb_array_elements_text(found) s)",),
    ),
    TableJob(
        "trees within 50 m",
        """from roads { match within trees max_distance=50m
           | reduce agg count(*) as n, jsonb_agg(id) as found | project id, n, found""",
        """SELECT b.id, count(e.id) AS n, coalesce(jsonb_agg(e.id), '[]') AS found
           FROM roads b LEFT JOIN trees e ON ST_DWithin(b.geom, e.geom, 50) GROUP BY b.id""",
        ("n",),
    ),
    TableJob(
        "IDW of three lists",
        IDW,
        """WITH near AS (
             SELECT b.id, no2, pm10, pm25, e.d, 1 / power(greatest(e.d, 0.001), 2) AS w FROM roads b JOIN LATERAL (
               SELECT no2, pm10, pm25, e.geom <-> b.geom AS d FROM grid e WHERE run = (SELECT max(run) FROM grid)
               ORDER BY e.geom <-> b.geom LIMIT 4) e ON true),
           hours AS (
             SELECT id, hour, sum(a * w) / nullif(sum(w), 0) AS a, sum(b * w) / nullif(sum(w), 0) AS b,
                    sum(c * w) / nullif(sum(w), 0) AS c, min(d) AS d
             FROM near, unnest(no2, pm10, pm25) WITH ORDINALITY AS u(a, b, c, hour) GROUP BY id, hour)
           SELECT id, array_agg(a ORDER BY hour) AS no2, array_agg(b ORDER BY hour) AS pm10,
                  array_agg(c ORDER BY hour) AS pm25, min(d) AS distance FROM hours GROUP BY id""",
        ("no2[1]", "pm25[24]", "distance"),
    ),
    TableJob(
        "road to district",
        "from roads { match intersects districts | reduce none id as found | project id, found",
        "SELECT b.id, e.id AS found FROM roads b JOIN districts e ON ST_Intersects(b.geom, e.geom)",
        ("found",),
    ),
]


def compare_files(jobs: list[FileJob], scale: int, runs: int, peers: bool) -> dict[str, float]:
    print(f"\n## Files on DuckDB, {scale}×\n")
    print("| Job | mapc s | MB | Peer | Peer s | MB | Ratio | Same rows |\n|---|--:|--:|---|--:|--:|--:|---|")
    seconds = {}
    for job in jobs:
        is_q12 = job.name == "SpatialBench Q12"
        if is_q12 and scale > 1:
            continue
        folder = harness.spatialbench_folder() if is_q12 else harness.city_folder(scale)
        text = job.mapping if is_q12 else f"{harness.file_sources()}mapping job {job.mapping} }}\n"
        (folder / "job.map").write_text(text)
        command = [MAPC, "run", "job.map", "-o", "out.parquet"]
        ours = best(runs, partial(timed, command, folder))
        seconds[job.name] = ours.seconds
        row = f"| {job.name} | {ours.seconds:.2f} | {ours.megabytes:.0f} |"
        # At ten times the rows these take from minutes to hours.
        chosen = [name for name in job.peers if peers and (scale == 1 or name not in ("duck soup", "plain DuckDB"))]
        check = totals(job.checked, f"'{folder / 'out.parquet'}'")
        expected = duckdb.sql(check).fetchone() if chosen else None
        for name in chosen:
            theirs = best(runs, partial(peer, name, job.name, folder))
            same = agreement(expected, duckdb.sql(check).fetchone())
            ratio = theirs.seconds / ours.seconds
            print(f"{row} {name} | {theirs.seconds:.2f} | {theirs.megabytes:.0f} | {ratio:.1f}x | {same} |", flush=True)
        if not chosen:
            print(f"{row} | | | | |", flush=True)
        if is_q12:
            capped = timed([*command, "--memory-limit", "3GB"], folder)
            print(f"| The same, `--memory-limit 3GB` | {capped.seconds:.2f} | {capped.megabytes:.0f} | | | | | |")
    return seconds


def compare_tables(jobs: list[TableJob], scale: int, runs: int, on_files: dict[str, float]) -> None:
    url, folder = harness.database(scale), harness.city_folder(scale)
    print(f"\n## Tables on PostGIS, {scale}×\n")
    print("| Job | mapc s | Reference s | Ratio | Same rows |\n|---|--:|--:|--:|---|")
    ratios, notes = [], []
    with psycopg.connect(url, autocommit=True, options=f"-c search_path=city{scale},public") as connection:
        sources = harness.table_sources(scale)
        for name, shape in (("roads", "LineString"), ("stations", "Point")):
            sources += f"source {name}_4326 = table city{scale}.{name}_4326\n"
            if connection.execute("SELECT to_regclass(%s)", [f"{name}_4326"]).fetchone() == (None,):
                connection.execute(f"""
                    CREATE TABLE {name}_4326 AS
                    SELECT id, ST_Transform(geom, 4326)::geometry({shape}, 4326) AS geom FROM {name};
                    ALTER TABLE {name}_4326 ADD PRIMARY KEY (id);
                    CREATE INDEX ON {name}_4326 USING gist (geom); ANALYZE {name}_4326""")

        def ours(job: TableJob) -> Timing:
            connection.execute("DROP TABLE IF EXISTS ours")
            (folder / "job.map").write_text(f"{sources}mapping job {job.mapping} | into table city{scale}.ours }}\n")
            return timed([MAPC, "run", "job.map", "--db", url], folder)

        def reference(job: TableJob) -> Timing:
            return harness.timed_insert(connection, "theirs", job.reference)

        for job in jobs:
            if job.is_quadratic and scale > 1:
                print(f"| {job.name} | {ours(job).seconds:.2f} | | | |", flush=True)
                continue
            mine, theirs = (best(runs, partial(run, job)).seconds for run in (ours, reference))
            same = agreement(*(connection.execute(totals(job.checked, t)).fetchone() for t in ("ours", "theirs")))
            ratios.append(theirs / mine)
            print(f"| {job.name} | {mine:.2f} | {theirs:.2f} | {ratios[-1]:.1f}x | {same} |", flush=True)
            if job.mapping == IDW and job.name in on_files:
                notes.append(f"IDW on files is {theirs / on_files[job.name]:.1f}x this reference.")
    if ratios:
        print(f"\nGeometric mean of {len(ratios)}: {math.prod(ratios) ** (1 / len(ratios)):.1f}x.", *notes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--only", default="", help="jobs whose name holds this")
    parser.add_argument("--engine", choices=["duckdb", "postgis"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true", help="on files, time mapc alone")
    args = parser.parse_args()
    harness.install_extensions()
    for scale in args.scale:
        files = [job for job in FILE_JOBS if args.only in job.name and args.engine != "postgis"]
        tables = [job for job in TABLE_JOBS if args.only in job.name and args.engine != "duckdb"]
        seconds = compare_files(files, scale, args.runs, not args.no_peers) if files else {}
        if tables:
            compare_tables(tables, scale, args.runs, seconds)


if __name__ == "__main__":
    main()
