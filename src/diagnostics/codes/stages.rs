//! E02xx: stages that do not fit together.

codes! {
    UNKNOWN_KIND = "E0201" "unknown kind of match or form of reduce",
    "A match is nearest, within, intersects, contains, inside, key or custom. A reduce is none, first, agg \
     or idw.",
    failing: "match closest k=3\n",
    corrected: "match nearest k=3\n";

    REDUCE_WITHOUT_MATCH = "E0202" "`reduce` without `match`",
    "`reduce` collapses the candidates of the `match` straight before it. To aggregate the rows themselves, \
     use `group`.",
    failing: "reduce agg count(*) as n\n",
    corrected: "match intersects | reduce agg count(*) as n\n";

    MATCH_CONDITION = "E0203" "missing or misplaced `on`",
    "`match key` and `match custom` pair rows by their `on` condition, and `match key` needs a value of the \
     row to equal one of the candidate. There, a bare name is the candidate's column and `base.x` is the \
     row's. Spatial kinds pair by geometry, and take `where` instead.",
    failing: "match key on category = code\n",
    corrected: "match key on base.category = code\n";

    AXIS_CONFLICT = "E0204" "the match and the reduce do not fit together",
    "`reduce idw` needs the fixed number of neighbours that `match nearest` finds. `join=right` and \
     `join=full` need `reduce none`, only `reduce first` takes `by`, and unmatched rows are either kept or \
     removed.",
    failing: "match within max_distance=500m | reduce idw no2\n",
    corrected: "match nearest k=4 max_distance=500m | reduce idw no2\n";

    NO_MEASURE = "E0205" "this pair has no distance or overlap",
    "`distance` and `overlap` need geometry on both sides, and a kind of match other than `key`.",
    failing: "source ways = table ways crs=EPSG:25833 { id: int, width: float, geom: geometry }\n\
        source trees = table trees crs=EPSG:25833 { id: int, species: text, geom: geometry }\n\
        mapping m from ways with trees { match key on base.id = id | reduce none distance }\n",
    corrected: "source ways = table ways crs=EPSG:25833 { id: int, width: float, geom: geometry }\n\
        source trees = table trees crs=EPSG:25833 { id: int, species: text, geom: geometry }\n\
        mapping m from ways with trees { match custom on base.id = id | reduce none distance }\n";

    NEEDS_AGGREGATE = "E0206" "many values where one is needed",
    "In `reduce agg`, a candidate's column has a value for each candidate; in `group`, a column that is not \
     in `by` has one for each row. An aggregate makes one value of them.",
    failing: "match intersects | reduce agg height\n",
    corrected: "match intersects | reduce agg max(height) as height\n";

    MISPLACED_AGGREGATE = "E0207" "an aggregate cannot stand here",
    "Aggregates belong in `reduce agg`, `reduce idw`, `group` and subqueries, and not inside one another.",
    failing: "match intersects | reduce first count(*) as n\n",
    corrected: "match intersects | reduce agg count(*) as n\n";

    NO_GEOMETRY = "E0208" "there is no geometry",
    "Spatial matches, `explode` and geometric functions read the column `geom`. A CSV file has it once \
     `geometry=`, or `x=` and `y=`, say where it is. `project` and `group` keep it only if they list it.",
    failing: "project id | match nearest\n",
    corrected: "project id, geom | match nearest\n";

    MISSING_SOURCE = "E0209" "no base, or no candidates",
    "A mapping reads the rows of its `from`. A match reads the source that it names, else the mapping's \
     `with`.",
    failing: "source ways = table ways crs=EPSG:25833 { id: int, width: float, geom: geometry }\n\
        source trees = table trees crs=EPSG:25833 { id: int, species: text, geom: geometry }\n\
        mapping m from ways { match nearest }\n",
    corrected: "source ways = table ways crs=EPSG:25833 { id: int, width: float, geom: geometry }\n\
        source trees = table trees crs=EPSG:25833 { id: int, species: text, geom: geometry }\n\
        mapping m from ways { match nearest trees }\n";

    MISPLACED_STAGE = "E0210" "a stage after `into`",
    "`into` ends a pipeline. Only more `into` stages can follow it.",
    failing: "into file 'out.csv' | sort name\n",
    corrected: "sort name | into file 'out.csv'\n";

    MISSING_ITEMS = "E0211" "nothing to work out",
    "`reduce agg` and `reduce idw` list what they add to the row, and a row keeps at least one column.",
    failing: "match nearest | reduce idw\n",
    corrected: "match nearest | reduce idw no2\n";

    ALL_PAIRS = "W0212" "a match compares all pairs",
    "A `match custom` is quick if its condition needs a value of the row to equal one of the candidate, or the \
     two to be near: a spatial predicate, or a limit on `distance`, `st_distance` or `st_dwithin`. The limit must \
     be between the two sides' `geom`, and be fixed or come from one side. With neither, it tries every row with every \
     candidate, which for 100,000 of each is ten billion tries.",
    failing: "match custom on height > base.width | reduce agg count(*) as n\n",
    corrected: "match custom on height > base.width and distance < 50m | reduce agg count(*) as n\n";
}
