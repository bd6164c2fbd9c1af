"""Runs one peer on one job, in the data's folder, and prints its seconds: peers.py PEER JOB.

The clock starts after the imports, so a peer is not charged for starting Python. Every job reads
GeoParquet and writes `out.parquet`, with the columns that mapc's does.
"""

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

from queries import QUERIES

OUT = "out.parquet"
BOX = (389_000, 5_819_000, 391_000, 5_821_000)

SEDONA = {
    "nearest tree": """
        SELECT r.id, t.id AS found, ST_Distance(r.geometry, t.geometry) AS distance
        FROM roads r JOIN trees t ON ST_KNN(r.geometry, t.geometry, 1, false)""",
    "3 nearest sensors": """
        SELECT r.id, array_agg(s.sensor_id ORDER BY ST_Distance(r.geometry, s.geometry)) AS found
        FROM roads r JOIN sensors s ON ST_KNN(r.geometry, s.geometry, 3, false) GROUP BY r.id""",
    "trees within 50 m": """
        SELECT r.id, count(t.id) AS found
        FROM roads r LEFT JOIN trees t ON ST_DWithin(r.geometry, t.geometry, 50) GROUP BY r.id""",
    "tree to district": """
        SELECT t.id, d.id AS found FROM trees t JOIN districts d ON ST_Intersects(t.geometry, d.geometry)""",
    "SpatialBench Q12": QUERIES["q12"].sql,
} | {name: query.sql for name, query in QUERIES.items()}

DUCKDB = {
    "trees within 50 m": """
        SELECT r.id, coalesce(n, 0) AS found FROM 'roads.parquet' r LEFT JOIN (
            SELECT r.id, count(*) AS n FROM 'roads.parquet' r JOIN 'trees.parquet' t
            ON ST_DWithin(r.geometry, t.geometry, 50) GROUP BY r.id) USING (id)""",
    "tree to district": """
        SELECT t.id, d.id AS found
        FROM 'trees.parquet' t JOIN 'districts.parquet' d ON ST_Intersects(t.geometry, d.geometry)""",
}


def sedonadb(job: str) -> Callable[[], None]:
    import sedonadb

    database = sedonadb.connect()

    def run() -> None:
        for name in set(re.findall(r"(?:FROM|JOIN) (\w+)", SEDONA[job])):
            if Path(f"{name}.parquet").exists():
                database.read_parquet(f"{name}.parquet").to_view(name)
        database.sql(SEDONA[job]).to_parquet(OUT)

    return run


def duckdb_join(job: str) -> Callable[[], None]:
    import duckdb

    database = duckdb.connect()
    database.execute("LOAD spatial")

    def run() -> None:
        database.execute(f"COPY ({DUCKDB[job]}) TO '{OUT}'")

    return run


def geopandas(job: str) -> Callable[[], None]:
    import geopandas as gpd
    import pandas as pd

    def read(name: str, id_as: str) -> gpd.GeoDataFrame:
        return gpd.read_parquet(f"{name}.parquet", columns=["id", "geometry"]).rename(columns={"id": id_as})

    def run() -> None:
        if job == "bbox":
            result = gpd.read_parquet("places.parquet", bbox=BOX)
        elif job.startswith("parts/"):
            result = pd.concat(gpd.read_file(file) for file in sorted(Path().glob(job)))
        elif job == "tree to district":
            result = read("trees", "id").sjoin(read("districts", "found"))[["id", "found"]]
        elif job == "trees within 50 m":
            pairs = read("roads", "id").sjoin(read("trees", "found"), how="left", predicate="dwithin", distance=50)
            result = pairs.groupby("id", as_index=False)["found"].count()
        else:
            candidates = read("trees" if job == "nearest tree" else "sensors", "found")
            result = read("roads", "id").sjoin_nearest(candidates, distance_col="distance")[["id", "found", "distance"]]
        result.to_parquet(OUT, index=False)

    return run


def pycanopy(_job: str) -> Callable[[], None]:
    import polars as pl
    from pycanopy import SpatialFrame, wkb_points_to_xy

    def run() -> None:
        buildings = pl.read_parquet("building.parquet", columns=["b_buildingkey", "b_boundary"])
        trips = pl.read_parquet("trip.parquet", columns=["t_tripkey", "t_pickuploc"])
        x, y = wkb_points_to_xy(trips["t_pickuploc"])
        points = pl.DataFrame({"id": trips["t_tripkey"], "x": x, "y": y})
        frame = SpatialFrame.from_wkb_polygons(buildings, "b_boundary").lazy()
        pairs = frame.polygon_knn_join(points, "x", "y", k=5, sorted_output=True)
        result = pairs.select("id", "b_buildingkey", "distance_to_polygon").collect()
        result.rename({"b_buildingkey": "found", "distance_to_polygon": "distance"}).write_parquet(OUT)

    return run


def duck_soup(job: str) -> Callable[[], None]:
    import json

    from duck_soup.cli import main

    def source(name: str) -> dict[str, str]:
        return {"id": name, "format": "parquet", "uri": f"{name}.parquet", "crs": "EPSG:25833"}

    pipeline: dict[str, object]
    if job == "nearest sensor":
        step = {
            "type": "nearest_neighbor",
            "source": "sensors",
            "fields": {"found": "id"},
            "distance_field": "distance",
        }
        columns = [{"to": name, "from": name} for name in ("id", "found", "distance")]
        pipeline = {"sources": [source("roads"), source("sensors")], "base": "roads", "steps": [step]}
    else:
        columns = [{"to": "id", "from": "id"}, *({"to": f, "func": f} for f in ("lon", "lat", "mgrs", "geohash"))]
        pipeline = {"sources": [source("trees")], "base": "trees"}
    output = {"path": OUT, "layer": "out", "crs": "EPSG:25833"}
    Path("soup.yaml").write_text(json.dumps(pipeline | {"name": "job", "mapping": columns, "output": output}))
    sys.argv[1:] = ["run", "soup.yaml"]

    def run() -> None:
        main()

    return run


PEERS: dict[str, Callable[[str], Callable[[], None]]] = {
    "SedonaDB": sedonadb,
    "plain DuckDB": duckdb_join,
    "GeoPandas": geopandas,
    "PyCanopy": pycanopy,
    "duck soup": duck_soup,
}

if __name__ == "__main__":
    prepared = PEERS[sys.argv[1]](sys.argv[2])
    start = time.perf_counter()
    prepared()
    print(time.perf_counter() - start)
