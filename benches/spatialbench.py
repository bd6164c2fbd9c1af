"""Times SpatialBench's twelve queries at scale factor 1, with stand-in zones, beside SedonaDB and plain DuckDB."""

from functools import partial

import harness
from queries import QUERIES
from race import Race, Rivals, file_totals

PRELUDE = "LOAD spatial; CREATE MACRO ST_Collect_Agg(shape) AS ST_Collect(list(shape));\n"


def main() -> None:
    race = Race.from_arguments(__doc__, QUERIES)
    folder = harness.spatialbench_folder()
    for name in race.chosen:
        query = QUERIES[name]
        rivals: Rivals = {"SedonaDB": partial(harness.peer, "SedonaDB", name, folder)}
        if not query.has_spatial_join:
            sql = query.sql.replace("FROM trip", "FROM 'trip.parquet'").replace("customer", "'customer.parquet'")
            rivals["plain DuckDB"] = race.plain_duckdb(folder / f"{name}.sql", sql, PRELUDE)
        ours = race.mapc(folder / f"{name}.map", query.text(), "-o", "out.parquet")
        race.report(name, ours, rivals, partial(file_totals, folder / "out.parquet"))


if __name__ == "__main__":
    main()
