//! `mapc init`

mod draft;
mod layer;

use std::path::{Path, PathBuf};

use self::layer::Layer;
use super::database::DatabaseArgs;
use super::{Console, Status};
use crate::engine::{Context, Error, Result};
use crate::project::{Entry, Loader, Options, write_file};

const MAIN: &str = "main.map";

const SAMPLE: [(&str, &str); 4] = [
    (MAIN, include_str!("sample.map")),
    ("data/ways.geojson", include_str!("../../../examples/town/ways.geojson")),
    ("data/trees.geojson", include_str!("../../../examples/town/trees.geojson")),
    ("data/sensors.csv", include_str!("../../../examples/town/sensors.csv")),
];

/// Make a project that runs at once, from sample data or from your own
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  mapc init town
  mapc init roads --base roads.gpkg --with stops.csv
  mapc init roads --base city.gpkg --base-layer roads --with city.gpkg --with-layer parks
  mapc init roads --base osm.roads --with osm.stops --db postgres://gis@db/city")]
pub struct Args {
    /// Where to put it; no file is overwritten
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,

    /// The file or table whose rows are to be enriched
    #[arg(long, value_name = "SOURCE", requires = "with")]
    base: Option<String>,

    /// The file or table that holds the candidates
    #[arg(long, value_name = "SOURCE", requires = "base")]
    with: Option<String>,

    /// The layer or sheet of --base, where it has several
    #[arg(long, value_name = "NAME", requires = "base")]
    base_layer: Option<String>,

    /// The layer or sheet of --with, where it has several
    #[arg(long, value_name = "NAME", requires = "with")]
    with_layer: Option<String>,

    #[command(flatten)]
    database: DatabaseArgs,
}

pub fn run(args: Args, console: &Console) -> Result<Status> {
    let (folder, main) = (&args.folder, args.folder.join(MAIN));
    let mut database = "";
    if let Some((base, with)) = args.base.as_deref().zip(args.with.as_deref()) {
        let mut session = args.database.read_only_session()?;
        let base = Layer::look(("--base", base), args.base_layer.as_deref(), &mut session)?;
        let with = Layer::look(("--with", with), args.with_layer.as_deref(), &mut session)?;
        if base.is_table() || with.is_table() {
            database = " --db URL";
        }
        create(folder, &[(MAIN, &draft::text(base, with, folder)?)], console)?;

        // What the data does not say, such as a CSV file's CRS, is asked for here.
        let project = Loader::default().load(Entry::Path(main.clone()), Options::default());
        let project = project.context(|| format!("cannot read {}", main.display()))?;
        let catalog = session.describe(&project.locations(), project.folder())?;
        let checked = project.check(&catalog);
        console.diagnostics(&checked.diagnostics, &checked.texts);
        if checked.program.is_none() {
            return Ok(Status::Errors);
        }
    } else {
        create(folder, &SAMPLE, console)?;
    }
    let main = main.display().to_string();
    let main = if main.contains(' ') { format!("\"{main}\"") } else { main };
    console.note(format!("\nNext:\n  mapc preview {main}{database}\n  mapc run {main}{database}"));
    Ok(Status::Success)
}

/// Writes all the files or, if any exists, none.
fn create(folder: &Path, files: &[(&str, &str)], console: &Console) -> Result<()> {
    let paths: Vec<_> = files.iter().map(|(name, _)| folder.join(name)).collect();
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(
            Error::system(format!("{} exists already", taken.display())).help("choose another folder")
        );
    }
    for (path, (_, content)) in paths.iter().zip(files) {
        write_file(path, content).context(|| format!("could not write {}", path.display()))?;
        console.note(format!("wrote {}", path.display()));
    }
    Ok(())
}
