//! All that a plan depends on, other than the program and its data.

use serde::Deserialize;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub can: Capabilities,
    pub tuning: &'a Tuning,
    /// How many processes a query may use, if that is known.
    pub jobs: Option<usize>,
    /// Whether work tables lie where other processes can read them.
    pub shares_work_tables: bool,
    /// In bytes.
    pub memory_limit: Option<u64>,
    /// Each stage is stored, so that it can be counted and timed.
    pub times_stages: bool,
}

/// What an engine can do.
#[derive(Clone, Copy)]
pub struct Capabilities {
    pub searching: Searching,
    pub tables: Tables,
    /// It is the engine that reads files. Others have the rows copied to them.
    pub reads_files: bool,
    /// Without routines it cannot reproject, mend a shape or measure on the spheroid.
    pub has_routines: bool,
    /// It keeps the lists of all groups in memory at once.
    pub holds_all_groups: bool,
}

/// How an engine finds shapes that are near each other.
#[derive(Clone, Copy, PartialEq)]
pub enum Searching {
    IndexLookups,
    SpatialJoins,
    DistributedJoins,
}

/// How the rows of an engine's tables come.
#[derive(Clone, Copy, PartialEq)]
pub enum Tables {
    /// Each has an address, and indexes can serve a search.
    Addressed,
    Ordered,
    Unordered,
}

macro_rules! tuning {
    ($($(#[$doc:meta])+ $name:ident = $default:expr,)+) => {
        /// Every threshold that decides a strategy. No value changes a result, so small ones bring every
        /// strategy within reach of a test.
        #[derive(Clone, Debug, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Tuning {
            $($(#[$doc])+ pub $name: u64,)+
        }

        impl Default for Tuning {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }
    };
}

tuning! {
    /// Fewer rows are matched before a worker, a better index or a drawn polygon would be ready.
    many_rows = 2_000,
    /// Smaller tables fit the processor's cache in any order.
    worth_sorting = 20_000,
    /// So few candidates fit one small page of an index.
    one_page = 30,
    /// Candidates are read only near the rows if they are this many times as many.
    outnumbered = 10,
    /// The same for more than a few rows, where one box can cost a search of each partition, or a wide circle.
    far_outnumbered = 1_000,
    /// The box of a row that lies far out may hold a whole table, so only this many may choose its nearest.
    few_rows = 100,
    /// Sorting this many points into bands costs less than one row's search saves.
    points_per_row = 5,
    /// With this many rows for each, polygons are likely to be large and detailed.
    rows_per_polygon = 20,
    /// With more candidates a row, moving them to tiles costs more than passing over other classes does.
    candidates_per_row = 100,
    /// A polygon with no more vertices is tested as it is.
    plain_polygon = 100,
    /// Drawing a polygon costs about as much as testing this many shapes against it.
    shapes_per_polygon = 100,
    /// Shapes are detailed if a vertex belongs, on average, to one that has more than this.
    plain_vertices = 128,
    /// A side is cut into runs only if the other has this many times its rows.
    rows_per_detailed_shape = 4,
    /// The edges in a run.
    run_edges = 16,
    /// The candidates in a block of the lowest level, and the blocks in one of the next.
    block_size = 16,
    /// With fewer candidates, a fourth level of blocks would only add work.
    many_candidates = 250_000,
    /// With more rows, the indexed side of a distributed join is shared out.
    most_broadcast = 100_000,
    /// Up to this many neighbours of an interpolation are laid side by side.
    widest_idw = 16,
    /// Engines plan a chain of queries recursively, so a longer one is stored.
    longest_chain = 24,
    /// A guess at the runs of a detailed shape.
    runs_per_shape = 32,
    /// The slices of a search in a compiled script, which cannot know the server's cores.
    usual_slices = 4,
    /// The most turns that an aggregation takes.
    most_batches = 64,
    /// What a value in a group's list is taken to need, in bytes.
    listed_bytes = 256,
    /// What the lists of a large aggregation are taken to need, in bytes.
    list_bytes = 4 << 30,
}
