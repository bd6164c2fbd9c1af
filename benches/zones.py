"""Makes stand-ins for SpatialBench's zones, which its generator would download."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from city import Floats

WORLD = (-180, -60, 180, 80)
SEDONA = shapely.Point(-111.761, 34.8697)


def wind(xy: Floats) -> Floats:
    """Bends edges, but moves nothing across the antimeridian."""
    x, y = xy.T
    x = x + 0.04 * np.sin(y / 0.15) * np.cos(np.radians(x / 2))
    return np.column_stack([x, y + 0.04 * np.sin(x / 0.15)])


def write(file: Path) -> None:
    """Three nested coverages: Voronoi cells as towns, merged into counties, and those into states."""
    frame = shapely.box(*WORLD)
    seeds = shapely.points(np.random.default_rng(2027).uniform(WORLD[:2], WORLD[2:], (30_000, 2)))
    cells = shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=frame, ordered=True)
    levels = {"Town": shapely.get_parts(cells)}
    for level, part, count in (("County", "Town", 3_800), ("State", "County", 200)):
        parents = shapely.STRtree(seeds[:count]).nearest(seeds[: len(levels[part])])
        levels[level] = np.array([shapely.coverage_union_all(levels[part][parents == n]) for n in range(count)])
    straight = shapely.intersection(np.concatenate(list(levels.values())), frame)
    shapes = shapely.transform(shapely.segmentize(straight, 0.153), wind)
    # Bending makes a few narrow corners cross.
    shapes = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    names = pd.Series([f"{level} {number}" for level, zones in levels.items() for number in range(len(zones))])
    names[names.str.startswith("County") & shapely.contains(shapes, SEDONA)] = "Coconino County"
    columns = {"z_zonekey": np.arange(1, len(shapes) + 1), "z_name": names, "z_boundary": shapely.to_wkb(shapes)}
    pd.DataFrame(columns).to_parquet(file, row_group_size=5_000)
