//! How large the release may be.

use std::{fs, path::Path};

use tempfile::tempdir;

use crate::common::{ARCH, VERSION, dist, full_archive, server_image, unpack};

#[track_caller]
fn assert_at_most(megabytes: u64, file: &Path) {
    let bytes = file.metadata().unwrap().len();
    assert!(bytes <= megabytes * 1_000_000, "{} has {bytes} bytes, more than {megabytes} MB", file.display());
}

#[test]
fn the_programs_krews_archive_and_the_image_keep_their_limits() {
    let programs = tempdir().unwrap();
    unpack(&full_archive(), programs.path());
    for file in fs::read_dir(programs.path()).unwrap() {
        assert_at_most(20, &file.unwrap().path());
    }
    assert_at_most(10, &dist().join(format!("kubectl-gpu-krew_{VERSION}_linux_{ARCH}.tar.gz")));
    assert_at_most(15, &server_image());
}

#[test]
fn the_full_archive_keeps_its_limit() {
    assert_at_most(25, &full_archive());
}
