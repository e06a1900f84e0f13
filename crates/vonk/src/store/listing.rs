//! From what the user names to the files that it means.

use std::ffi::OsStr;
use std::path::Path;

use super::commit::{SUCCESS, UNFINISHED, is_staging};
use super::glob::{self, Glob, is_glob};
use super::{FileStatus, InputFile, StoragePath};
use crate::error::shown;
use crate::{Conf, Error, Result};

/// What a folder inside an input folder means.
#[derive(Clone, Copy)]
pub(crate) enum SubFolders {
    Refuse,
    Skip,
    Read,
}

type Listed = (StoragePath, FileStatus);

/// The files of `path`: a file, a folder, a glob, or a list of those with commas between.
pub(crate) fn list_files(
    path: &Path,
    sub_folders: SubFolders,
    conf: &Conf,
) -> Result<Vec<InputFile>> {
    // A path that exists is never a list or a glob, whatever characters it has.
    let items = match path.to_str().filter(|text| text.contains(',')) {
        Some(list) if !StoragePath::new(list, conf).is_ok_and(|whole| exists(&whole)) => {
            glob::split_list(list).into_iter().map(Path::new).collect()
        }
        _ => vec![path],
    };
    let mut files = Vec::new();
    for item in items {
        let item = StoragePath::of_data(item, conf)?;
        let found = match is_glob(item.path().as_os_str()) && !exists(&item) {
            true => matches_of(&item)?,
            false => vec![(item.clone(), item.status()?)],
        };
        found.into_iter().try_for_each(|entry| add_files(entry, 0, sub_folders, &mut files))?;
    }
    Ok(files)
}

fn exists(path: &StoragePath) -> bool {
    !matches!(path.status(), Ok(FileStatus::Missing) | Err(_))
}

fn is_visible(name: &OsStr) -> bool {
    !matches!(name.as_encoded_bytes(), [b'_' | b'.', ..])
}

/// What `folder` holds under the names that are `wanted`, unless a commit has left it half done.
fn children(folder: &StoragePath, wanted: impl Fn(&OsStr) -> bool) -> Result<Vec<Listed>> {
    let mut listed = folder.list(|name| name == UNFINISHED || name == SUCCESS || wanted(name))?;
    let has = |marker| listed.iter().any(|(name, _)| name == marker);
    if has(UNFINISHED) && !has(SUCCESS) {
        return Err(unfinished(folder));
    }
    listed.retain(|(name, _)| wanted(name));
    Ok(listed.into_iter().map(|(name, status)| (folder.join(name), status)).collect())
}

fn unfinished(folder: &StoragePath) -> Error {
    let problem = format!(
        "a save to it is being committed, or failed while it was, so its files are not one whole \
         output. Save it again with overwrite, or delete {UNFINISHED} to read what is there"
    );
    Error::io("read", folder.path(), problem)
}

/// All that `pattern` matches, by path. As in Hadoop, only the last name has to be visible.
fn matches_of(pattern: &StoragePath) -> Result<Vec<Listed>> {
    let is_plain = |folder: &StoragePath| !is_glob(folder.path().as_os_str()) || exists(folder);
    let base = pattern.parents().find(is_plain).unwrap_or_else(|| pattern.clone());
    let below = pattern.path().strip_prefix(base.path()).expect("it lies above the pattern");
    let mut found = Vec::new();
    for alternative in glob::expand_folders(&below.to_string_lossy())? {
        let mut level = vec![(base.clone(), base.status()?)];
        for name in alternative.split('/').filter(|name| !name.is_empty()) {
            level = descend(level, name)?;
        }
        found.extend(level);
    }
    found.retain(|(path, _)| path.path().file_name().is_none_or(is_visible));
    found.sort_by(|(a, _), (b, _)| a.path().as_os_str().cmp(b.path().as_os_str()));
    let no_match = || Error::NoMatch(pattern.path().to_string_lossy().into());
    if found.is_empty() { Err(no_match()) } else { Ok(found) }
}

/// What `name` matches in the folders of `level`. A plain name needs no listing.
fn descend(level: Vec<Listed>, name: &str) -> Result<Vec<Listed>> {
    let glob = is_glob(name.as_ref()).then(|| Glob::new(name)).transpose()?;
    let mut found = Vec::new();
    for (folder, _) in level.iter().filter(|(_, status)| matches!(status, FileStatus::Folder)) {
        match &glob {
            Some(glob) => {
                found.extend(children(folder, |name| !is_staging(name) && glob.matches(name))?);
            }
            None => match folder.join(name).status()? {
                FileStatus::Missing => {}
                FileStatus::File(_)
                    if exists(&folder.join(UNFINISHED)) && !exists(&folder.join(SUCCESS)) =>
                {
                    return Err(unfinished(folder));
                }
                status => found.push((folder.join(name), status)),
            },
        }
    }
    Ok(found)
}

/// `depth` is how far `path` lies below what the user named.
fn add_files(
    (path, status): Listed,
    depth: u32,
    sub_folders: SubFolders,
    files: &mut Vec<InputFile>,
) -> Result<()> {
    match (status, depth, sub_folders) {
        (FileStatus::File(version), ..) => files.push(InputFile::new(path, version)),
        (FileStatus::Missing, ..) => return Err(Error::InputMissing(shown(path.path()))),
        (FileStatus::Special, ..) => {
            return Err(Error::io("read", path.path(), "it is not a regular file"));
        }
        (FileStatus::Folder, 0, _) | (FileStatus::Folder, _, SubFolders::Read) => {
            let children = children(&path, is_visible)?;
            // To skip them all would be to read nothing, with no sign of why.
            let has_only_folders =
                children.iter().all(|(_, status)| matches!(status, FileStatus::Folder));
            let sub_folders = match sub_folders {
                SubFolders::Skip if has_only_folders => SubFolders::Refuse,
                as_asked => as_asked,
            };
            for child in children {
                add_files(child, depth + 1, sub_folders, files)?;
            }
        }
        (FileStatus::Folder, _, SubFolders::Skip) => {}
        (FileStatus::Folder, ..)
            if !path.file_system().has_folders() && path.names()?.is_empty() => {}
        (FileStatus::Folder, _, SubFolders::Refuse) => {
            let problem =
                "it is a folder inside the input folder; to read such folders, end the path in /*";
            return Err(Error::io("read", path.path(), problem));
        }
    }
    Ok(())
}
