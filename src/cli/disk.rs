//! The working tree, as the compiler's `Loader`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::execute::exchange::expand_home;
use crate::source::Loader;

pub struct Disk {
    /// Only a run looks at data paths.
    pub follows_links: bool,
}

impl Loader for Disk {
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn glob(&self, pattern: &str) -> io::Result<Vec<PathBuf>> {
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, case_sensitive: false, ..Default::default() };
        let paths = glob::glob_with(pattern, options).map_err(io::Error::other)?;
        let named = |error: glob::GlobError| io::Error::new(error.error().kind(), error.to_string());
        let mut files: Vec<PathBuf> = paths.collect::<Result<_, _>>().map_err(named)?;
        files.retain(|path| path.is_file());
        files.sort();
        Ok(files)
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        let path = std::path::absolute(expand_home(path.to_str().filter(|_| self.follows_links)?)).ok()?;
        // The file itself may be a glob, or not be there yet.
        let (folder, real) = path.ancestors().find_map(|folder| Some((folder, folder.canonicalize().ok()?)))?;
        let real: PathBuf = real.join(path.strip_prefix(folder).ok()?).components().collect();
        (real != path).then_some(real)
    }
}
