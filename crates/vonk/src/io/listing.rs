//! From what the user names to the files that it means.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::place::Kind;
use super::{Decoding, InputFile, Place};
use crate::error::shown;
use crate::{Conf, Error, Result};

/// What to read, and how. A plain path converts to one.
///
/// The path may be a file, a folder, a glob, a `file:` or `s3://` URL, or a list of those with
/// commas between. In folders and globs, names that begin with `_` or `.` are skipped, and the
/// rest are sorted.
///
/// ```
/// let input = vonk::Input::new("logs/2026-*").encoding("gbk").min_partitions(8);
/// ```
#[derive(Clone, Debug)]
pub struct Input {
    path: PathBuf,
    pub(super) min_partitions: Option<usize>,
    encoding: Option<String>,
    errors: Option<String>,
}

impl Input {
    /// Reads `path` with the context's settings.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), min_partitions: None, encoding: None, errors: None }
    }

    /// Asks for about this many partitions, or more.
    #[must_use]
    pub fn min_partitions(self, partitions: usize) -> Self {
        Self { min_partitions: Some(partitions), ..self }
    }

    /// Takes the place of `vonk.text.encoding`.
    #[must_use]
    pub fn encoding(self, encoding: impl Into<String>) -> Self {
        Self { encoding: Some(encoding.into()), ..self }
    }

    /// Takes the place of `vonk.text.errors`: `strict` or `replace`.
    #[must_use]
    pub fn errors(self, errors: impl Into<String>) -> Self {
        Self { errors: Some(errors.into()), ..self }
    }

    pub(crate) fn name(&self) -> String {
        vonk_events::without_secrets(&self.path.to_string_lossy(), [])
    }

    pub(crate) fn decoding(&self, default: Decoding) -> Result<Decoding> {
        default.with(self.encoding.as_deref(), self.errors.as_deref())
    }

    pub(crate) fn list(&self, sub_folders: SubFolders, conf: &Conf) -> Result<Vec<InputFile>> {
        // A path that exists is never a list or a glob, whatever characters it has.
        let items = match self.path.to_str().filter(|text| text.contains(',')) {
            Some(list) if !Place::new(list, conf).is_ok_and(|whole| exists(&whole)) => {
                split_list(list).map(|item| Place::new(item, conf)).collect::<Result<_>>()?
            }
            _ => vec![Place::new(&self.path, conf)?],
        };
        let mut files = Vec::new();
        for item in items {
            let found = match is_glob(item.path()) && !exists(&item) {
                true => expand(&item)?,
                false => vec![(item.clone(), item.kind()?)],
            };
            for (place, kind) in found {
                add_files(place, kind, 0, sub_folders, &mut files)?;
            }
        }
        Ok(files)
    }
}

impl<P: AsRef<Path>> From<P> for Input {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}

/// What a folder inside an input folder means.
#[derive(Clone, Copy)]
pub(crate) enum SubFolders {
    Refuse,
    Skip,
    Read,
}

/// Splits at the commas that are not inside the braces of a glob.
fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    list.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth <= 0
    })
}

fn is_glob(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '[', '{', '\\'])
}

fn exists(place: &Place) -> bool {
    !matches!(place.kind(), Ok(Kind::Missing) | Err(_))
}

fn is_visible(name: &OsStr) -> bool {
    !matches!(name.as_encoded_bytes(), [b'_' | b'.', ..])
}

/// The places that match, one component at a time, so that only the folders named are read.
fn expand(pattern: &Place) -> Result<Vec<(Place, Kind)>> {
    let base = pattern.ancestors().skip(1).find(|above| !is_glob(above.path()) || exists(above));
    let base = base.unwrap_or_else(|| pattern.clone());
    let components = pattern.path().components().skip(base.path().components().count());
    let mut found = vec![(base.clone(), base.kind()?)];
    for component in components.map(|component| component.as_os_str()) {
        let glob = globset::Glob::new(&component.to_string_lossy());
        let glob = glob.map_err(|error| Error::Invalid(error.to_string()))?.compile_matcher();
        let folders = std::mem::take(&mut found).into_iter();
        for (folder, _) in folders.filter(|(_, kind)| matches!(kind, Kind::Folder)) {
            if is_glob(component.as_ref()) {
                found.extend(folder.children(|name| is_visible(name) && glob.is_match(name))?);
                continue;
            }
            let child = folder.join(component);
            match child.kind()? {
                Kind::Missing => {}
                kind => found.push((child, kind)),
            }
        }
    }
    let no_match = || Error::NoMatch(pattern.path().to_string_lossy().into());
    if found.is_empty() { Err(no_match()) } else { Ok(found) }
}

/// `depth` is how far `place` lies below what the user named.
fn add_files(
    place: Place,
    kind: Kind,
    depth: u32,
    sub_folders: SubFolders,
    files: &mut Vec<InputFile>,
) -> Result<()> {
    match (kind, depth, sub_folders) {
        (Kind::File { length, version }, ..) => files.push(InputFile { place, length, version }),
        (Kind::Missing, ..) => return Err(Error::InputMissing(shown(place.path()))),
        (Kind::Special, ..) => {
            return Err(Error::io("read", place.path(), "it is not a regular file"));
        }
        (Kind::Folder, 0, _) | (Kind::Folder, _, SubFolders::Read) => {
            let children = place.children(is_visible)?;
            // To skip them all would be to read nothing, with no sign of why.
            let has_only_folders = children.iter().all(|(_, kind)| matches!(kind, Kind::Folder));
            let sub_folders = match sub_folders {
                SubFolders::Skip if has_only_folders => SubFolders::Refuse,
                as_asked => as_asked,
            };
            for (child, kind) in children {
                add_files(child, kind, depth + 1, sub_folders, files)?;
            }
        }
        (Kind::Folder, _, SubFolders::Skip) => {}
        // The marker of a folder cannot be deleted with its files, so an overwrite leaves it.
        (Kind::Folder, ..) if !place.is_local() && place.names()?.is_empty() => {}
        (Kind::Folder, _, SubFolders::Refuse) => {
            let problem =
                "it is a folder inside the input folder; to read such folders, end the path in /*";
            return Err(Error::io("read", place.path(), problem));
        }
    }
    Ok(())
}
