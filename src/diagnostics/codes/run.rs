//! E08xx: what shows only when a file is compiled or run.

codes! {
    DATA_REFUSED = "E0801" "the data or the destination stopped the run",
        "The file is sound, but a row or a destination is not: a value does not convert, a coordinate is \
         impossible, a key repeats, or the table belongs to someone else. No output was changed.",
        failing: "source ways = table ways { id: int, width: text }\n\
                  mapping widths from ways { project id, width::float as width }\n",
        corrected: "source ways = table ways { id: int, width: text }\n\
                    mapping widths from ways { project id, try_cast(width as float) as width }\n";
    STEP_FAILED = "E0802" "a step of the run failed",
        "The engine refused a statement, or the database or file system failed. The span is the text that \
         the step came from. mapc does not check raw SQL or an engine's own functions, so their mistakes \
         show here. No output was changed.",
        failing: "source ways = table ways { id: int, width: text }\n\
                  mapping widths from ways { project postgis.initcaps(width)::text as width }\n",
        corrected: "source ways = table ways { id: int, width: text }\n\
                    mapping widths from ways { project postgis.initcap(width)::text as width }\n";
    NOT_WRITTEN_BY_SCRIPT = "W0803" "a compiled script cannot write this file",
        "`psql` writes CSV, TSV and JSON Lines, and `duckdb` writes one layer to a file. For any other \
         destination the script selects the rows instead. `mapc run` writes every format on every engine.",
        failing: "source ways = table ways { id: int, width: text }\n\
                  mapping widths from ways { into file 'widths.parquet' }\n",
        corrected: "source ways = table ways { id: int, width: text }\n\
                    mapping widths from ways { into file 'widths.csv' }\n";
    OUTPUT_EMPTIED = "W0804" "an output that had rows now has none",
        "The run succeeded, and replaced a file or table that had rows with an empty one. Often a filter is \
         mistyped, or a source arrived empty. Rejects that become empty get no warning.",
        failing: "source ways = table ways { id: int, width: text }\n\
                  mapping widths from ways { where id < 0 | into file 'widths.csv' }\n",
        corrected: "source ways = table ways { id: int, width: text }\n\
                    mapping widths from ways { where id > 0 | into file 'widths.csv' }\n";
    NO_DATUM_SHIFT = "W0805" "no datum shift is known for the data",
        "Two CRSs have different datums, and PROJ knows no shift between them, or none for where some rows lie. \
         Places may be off by hundreds of metres. Check `crs=`, or state the shift in the CRS with `+towgs84=`.",
        failing: "source stops = table stops crs='+proj=longlat +ellps=intl' { geom: geometry }\n\
                  mapping placed from stops { project lon() as lon }\n",
        corrected: "source stops = table stops crs='+proj=longlat +ellps=intl +towgs84=-87,-98,-121' { geom: geometry }\n\
                    mapping placed from stops { project lon() as lon }\n";
}
