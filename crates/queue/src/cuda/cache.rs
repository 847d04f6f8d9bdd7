//! Compiled kernels on disk. An entry is a checksum and an image, and appears whole, by rename.

use std::io::Write;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::Result;

pub(super) fn hexadecimal_digest(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) struct Cache(Option<PathBuf>);

impl Cache {
    pub fn from_environment() -> Self {
        let named = std::env::var_os("RETICULITE_CACHE").filter(|folder| !folder.is_empty());
        Self(named.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("reticulite"))))
    }

    /// The image stored for `key`, or else the one that `make` gives. The cache never causes a failure.
    pub fn get_or_make(&self, key: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        let Some(folder) = &self.0 else { return make() };
        let path = folder.join(hexadecimal_digest(key));
        let checksum = |image: &[u8]| Sha256::new().chain_update(key).chain_update(image).finalize();
        if let Ok(entry) = std::fs::read(&path) {
            match entry.split_at_checked(32) {
                Some((stored, image)) if stored == &checksum(image)[..] => return Ok(image.to_vec()),
                _ => log::info!("replacing the damaged kernel {}", path.display()),
            }
        }
        let image = make()?;
        let store = || -> std::io::Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&[&checksum(&image)[..], &image].concat())?;
            Ok(file.persist(&path).map(drop)?)
        };
        if let Err(cause) = store() {
            log::warn!("cannot keep a kernel in {}: {cause}", folder.display());
        }
        Ok(image)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image() -> Result<Vec<u8>> {
        Ok((0..100_000).map(|i| i as u8).collect())
    }

    fn unwanted() -> Result<Vec<u8>> {
        panic!("the entry should have been found")
    }

    #[test]
    fn damaged_entries_are_replaced() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let (cache, path) =
            (Cache(Some(folder.path().into())), folder.path().join(hexadecimal_digest("key")));
        cache.get_or_make("key", image)?;
        let whole = std::fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[5000] ^= 1;
        for damaged in [&[][..], &whole[..10], &whole[..5000], &flipped] {
            std::fs::write(&path, damaged).unwrap();
            assert_eq!(cache.get_or_make("key", image)?, image()?);
            assert_eq!(cache.get_or_make("key", unwanted)?, image()?);
        }
        std::fs::copy(&path, folder.path().join(hexadecimal_digest("other"))).unwrap();
        assert_eq!(cache.get_or_make("other", || Ok(vec![1]))?, [1]);
        Ok(())
    }

    #[test]
    fn concurrent_writers_leave_whole_entries() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache(Some(folder.path().join("new")));
        let fill = |make: fn() -> Result<Vec<u8>>| {
            (0..10).for_each(|key| {
                assert_eq!(cache.get_or_make(&key.to_string(), make).unwrap(), image().unwrap())
            });
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| fill(image)))));
        fill(unwanted);
        assert_eq!(std::fs::read_dir(folder.path().join("new")).unwrap().count(), 10);
    }

    #[test]
    fn a_folder_that_cannot_be_written_is_no_error() -> Result<()> {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(Cache(Some(file.path().join("cache"))).get_or_make("key", image)?, image()?);
        Ok(())
    }
}
