//! Examines all the files of a source in order: many small ones in batches, and the rest one by one.

use std::path::PathBuf;

use super::copies::Copies;
use super::gdal::gather::{self, SmallFile};
use super::problem::{Problem, Result};
use super::settings::ReadSettings;
use super::{Examined, Examiner, Inputs, listing, memory};
use crate::catalog::{FileLocation, FileStamp, Format};
use crate::engine::duckdb::DuckDb;

#[derive(Default)]
pub struct Findings {
    /// Each with its file's name for messages.
    pub examined: Vec<(String, Examined)>,
    /// The files that are read from copies.
    pub copied: Vec<FileStamp>,
}

/// One of the source's files, or a file in one that is an archive.
struct Member {
    /// The place of the file or of its archive in the listing.
    file: usize,
    path: PathBuf,
    format: Option<Format>,
}

struct Walk<'a> {
    location: &'a FileLocation,
    inputs: &'a Inputs,
    settings: &'a ReadSettings,
    duckdb: &'a mut DuckDb,
    /// Of each file of the listing.
    copies: Vec<Copies>,
    findings: Findings,
    last_stamped: Option<usize>,
}

pub fn examine(
    location: &FileLocation,
    inputs: &Inputs,
    settings: &ReadSettings,
    duckdb: &mut DuckDb,
) -> Result<Findings> {
    let copies = inputs.listing.files.iter().map(|path| Copies::of(path, &location.settings)).collect();
    let findings = Findings::default();
    let mut walk = Walk { location, inputs, settings, duckdb, copies, findings, last_stamped: None };
    let members = walk.members()?;
    let small = |member: &Member| {
        let format = member.format.filter(|_| members.len() >= gather::FEWEST_IN_SOURCE)?;
        SmallFile::of(&member.path, format, settings)
    };
    let small: Vec<_> = members.iter().map(small).collect();
    let mut done = 0;
    while done < members.len() {
        let alike = gather::alike(&small[done..]);
        let count = alike.len().max(1);
        walk.together(&members[done..done + count], &alike, 0)?;
        done += count;
    }
    Ok(walk.findings)
}

impl Walk<'_> {
    fn members(&mut self) -> Result<Vec<Member>> {
        let (listing, mut members) = (&self.inputs.listing, Vec::new());
        for (file, path) in listing.files.iter().enumerate() {
            let stated = self.settings.format.or(listing.format.filter(|_| Format::of_path(path).is_none()));
            let paths = match path.is_file() || path.is_dir() {
                true => self.copies[file].unpacked(path, stated, self.settings.layer.as_deref()),
                false => Err(Problem::new("it is a pipe or a device, which can be read only once")
                    .help("save it to a file first")),
            };
            for path in paths.map_err(|problem| problem.in_file(self.inputs.name(file)))? {
                members.push(Member { file, format: stated.or_else(|| listing::format_of(&path)), path });
            }
        }
        Ok(members)
    }

    /// A batch that fails is halved, until the file at fault is examined alone.
    fn together(&mut self, members: &[Member], alike: &[&SmallFile], halvings: usize) -> Result<()> {
        if alike.len() < gather::FEWEST_IN_BATCH {
            return members.iter().try_for_each(|member| self.alone(member));
        }
        let paths: Vec<_> = members.iter().map(|member| member.path.as_path()).collect();
        let copies = &mut Copies::of_batch(&paths, self.location, halvings);
        let mut examiner =
            Examiner { duckdb: self.duckdb, settings: self.settings, copies, address: None, root: None };
        match gather::gathered(alike, &mut examiner) {
            Ok(Some(found)) => self.keep(members, found),
            Err(error @ Problem::Engine(_)) => Err(error),
            Ok(None) | Err(Problem::Unreadable(_)) => {
                let half = members.len() / 2;
                self.together(&members[..half], &alike[..half], halvings + 1)?;
                self.together(&members[half..], &alike[half..], halvings + 1)
            }
        }
    }

    fn alone(&mut self, member: &Member) -> Result<()> {
        let mut examiner = Examiner {
            duckdb: self.duckdb,
            settings: self.settings,
            copies: &mut self.copies[member.file],
            address: self.inputs.downloads.get(member.file).and_then(|download| download.address.as_ref()),
            root: self.inputs.listing.root.as_deref(),
        };
        let found = examiner.examine(&member.path, member.format);
        let found = found.map_err(|problem| problem.in_file(self.inputs.name(member.file)))?;
        self.keep(std::slice::from_ref(member), found)
    }

    fn keep(&mut self, members: &[Member], found: Examined) -> Result<()> {
        for &Member { file, .. } in members {
            let original = &self.inputs.listing.files[file];
            if found.path != *original && self.last_stamped.replace(file) != Some(file) {
                self.findings.copied.extend(memory::stamps(original)?);
            }
        }
        self.findings.examined.push((self.inputs.name(members[0].file), found));
        Ok(())
    }
}
