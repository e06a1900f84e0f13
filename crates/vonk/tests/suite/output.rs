use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::{Command, Stdio};

use vonk::{Conf, Context, Error, Output, capture};

use crate::support::*;

on_both_back_ends!(
    a_save_has_a_part_for_each_partition,
    a_failed_save_leaves_nothing_and_keeps_the_old
);

fn a_save_has_a_part_for_each_partition(master: &str) {
    let sc = Harness::new(master);
    sc.range_in(0..2, 3).save_as_text_file(sc.path("a/b/out")).unwrap();
    assert_eq!(
        names_in(&sc.path("a/b/out")),
        ["_SUCCESS", "part-00000", "part-00001", "part-00002"]
    );
    assert_eq!(std::fs::read_to_string(sc.path("a/b/out/part-00002")).unwrap(), "1\n");
    assert_eq!(names_in(sc.files.path()), ["a"]);
    let mode = |name| std::fs::metadata(sc.path(name)).unwrap().permissions().mode();
    assert_eq!(mode("a/b/out"), mode("a"), "it is as open as any new folder");
}

fn a_failed_save_leaves_nothing_and_keeps_the_old(master: &str) {
    let sc = Harness::new(master);
    let doomed = sc.range_in(0..4, 4).map(|n| 6 / (3 - n));
    assert_fails(doomed.save_as_text_file(sc.path("a/b/out")), &["divide by zero"]);
    assert_eq!(names_in(sc.files.path()), [""; 0]);

    sc.write("out/precious", "old");
    assert_fails(
        doomed.save_as_text_file(Output::new(sc.path("out")).overwrite()),
        &["divide by zero"],
    );
    assert_eq!(files_under(sc.files.path()), [sc.path("out/precious")]);
    sc.text_file(sc.path("out"))
        .coalesce(1)
        .save_as_text_file(Output::new(sc.path("out")).overwrite())
        .unwrap();
    assert_eq!(files_under(sc.files.path()), [sc.path("out/_SUCCESS"), sc.path("out/part-00000")]);
    assert_eq!(std::fs::read_to_string(sc.path("out/part-00000")).unwrap(), "old\n");
}

#[test]
fn an_existing_folder_is_refused_before_any_work_and_at_commit() {
    let sc = Harness::new(THREADS);
    std::fs::create_dir(sc.path("out")).unwrap();
    assert!(matches!(
        sc.range(0..9).save_as_text_file(sc.path("out")),
        Err(Error::OutputExists(_))
    ));
    assert!(sc.take_tasks().is_empty());

    let late = sc.path("late");
    let racing = sc.range(0..1).map(capture!([late], move |_| std::fs::create_dir(&*late).is_ok()));
    assert!(matches!(racing.save_as_text_file(&late), Err(Error::OutputExists(_))));
    assert_eq!(files_under(sc.files.path()).len(), 0);
    assert_fails(
        sc.range(0..9).save_as_text_file(Output::new(sc.write("file", "x")).overwrite()),
        &["not a folder"],
    );
}

#[test]
fn sparks_setting_replaces_the_parts_and_keeps_all_else() {
    let sc = Harness::with(THREADS, &[("spark.hadoop.validateOutputSpecs", " False")]);
    for name in ["notes.txt", "day=1/x", "part-00000", ".part-00000.crc", "_SUCCESS"] {
        sc.write(&format!("out/{name}"), "old");
    }
    sc.range_in(7..8, 1).save_as_text_file(sc.path("out")).unwrap();
    assert_eq!(names_in(&sc.path("out")), ["_SUCCESS", "day=1", "notes.txt", "part-00000"]);
    assert_eq!(sc.text_file(sc.path("out/*")).collect().unwrap(), ["old", "old", "7"]);
    sc.range_in(7..8, 1).save_as_text_file(sc.path("new/out")).unwrap();
    assert_eq!(names_in(&sc.path("new/out")), ["_SUCCESS", "part-00000"]);
}

#[test]
fn a_folder_whose_parts_were_half_replaced_is_refused_until_it_is_saved_again() {
    let sc = Harness::with(THREADS, &[("spark.hadoop.validateOutputSpecs", "false")]);
    let save = || sc.range_in(0..2, 2).save_as_text_file(sc.path("out"));
    // A folder in the place of a checksum fails the commit between two parts.
    sc.write("out/.part-00001.crc/file", "");
    sc.write("out/part-00001", "old");
    assert_fails(save(), &["cannot commit"]);
    for path in ["out", "out/part-*"] {
        assert_fails(sc.text_file(sc.path(path)).count(), &["not one whole output"]);
    }
    std::fs::remove_dir_all(sc.path("out/.part-00001.crc")).unwrap();
    save().unwrap();
    assert_eq!(sc.text_file(sc.path("out")).collect().unwrap(), ["0", "1"]);
}

#[test]
fn an_overwritten_folder_keeps_its_mode_and_group() {
    let sc = Harness::new(THREADS);
    let out = sc.path("out");
    std::fs::create_dir(&out).unwrap();
    // Root can take any group, and others one of theirs.
    let groups = rustix::process::getgroups().unwrap().into_iter().map(|group| group.as_raw());
    groups.chain([4321]).for_each(|group| _ = chown(&out, None, Some(group)));
    let group = out.metadata().unwrap().gid();
    for mode in [0o700, 0o2750] {
        std::fs::set_permissions(&out, PermissionsExt::from_mode(mode)).unwrap();
        sc.range(0..9).save_as_text_file(Output::new(&out).overwrite()).unwrap();
        let saved = out.metadata().unwrap();
        assert_eq!((saved.mode() & 0o7777, saved.gid()), (mode, group));
    }
    assert_eq!(out.join("part-00000").metadata().unwrap().gid(), group);
}

#[test]
fn a_killed_run_shows_no_output_and_the_next_sweeps_its_files() {
    let start = |folder: &std::path::Path| {
        let conf = Conf::new().master(THREADS).set("vonk.memory", "64k");
        Context::new(conf.set("spark.local.dir", folder.join("scratch").display())).unwrap()
    };
    if let Some(folder) = driver_folder() {
        let (rows, marker) =
            (start(&folder).range_in(0..100_000, 2).repartition(2), folder.join("writing"));
        let stuck = rows.map(move |n| {
            if n == 99_999 && first_time(&marker) {
                loop {
                    std::thread::park()
                }
            } else {
                n
            }
        });
        return stuck.save_as_text_file(folder.join("out")).unwrap();
    }
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    let mut driver = driver_command(folder).stdout(Stdio::null()).spawn().unwrap();
    eventually("it is writing", || folder.join("writing").exists());
    let scratch = folder.join("scratch").join(&names_in(&folder.join("scratch"))[0]);
    assert_eq!(scratch.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    drop(start(folder));
    assert!(!files_under(&scratch).is_empty(), "a live run's files are left alone");

    driver.kill().and_then(|()| driver.wait()).unwrap();
    assert!(!folder.join("out").exists() && names_in(folder).len() == 3);
    start(folder).range(0..9).save_as_text_file(folder.join("out")).unwrap();
    assert_eq!(names_in(folder), ["out", "scratch", "writing"]);
    assert_eq!(names_in(&folder.join("scratch")), [""; 0]);
}

#[test]
fn a_disk_that_takes_no_more_fails_the_job_cleanly() {
    if let Some(folder) = driver_folder() {
        let sc = Harness::with(THREADS, &[("vonk.memory", "64k")]);
        assert_fails(
            sc.range(0..200_000).save_as_text_file(folder.join("out")),
            &["cannot write", "too large"],
        );
        assert_fails(sc.range(0..200_000).repartition(2).count(), &["cannot write", "too large"]);
        assert_eq!(sc.range(0..9).count().unwrap(), 9);
        return sc.assert_freed();
    }
    // A limit on the size of files fails writes as a full disk does, and needs no privileges.
    let folder = tempfile::tempdir().unwrap();
    let driver = driver_command(folder.path());
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 64; exec \"$@\"", "sh"])
        .arg(driver.get_program())
        .args(driver.get_args());
    let ended = limited
        .envs(driver.get_envs().filter_map(|(key, value)| Some((key, value?))))
        .output()
        .unwrap();
    assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    assert_eq!(names_in(folder.path()), [""; 0]);
}

#[test]
fn damaged_and_foreign_object_files_are_refused() {
    let sc = Harness::new(THREADS);
    sc.range_in(0..100, 1).save_as_object_file(sc.path("out")).unwrap();
    let bytes = std::fs::read(sc.path("out/part-00000")).unwrap();
    let count = |bytes: &[u8]| sc.object_file::<i32>(sc.write("file", bytes)).count();
    assert!((0..bytes.len()).all(|cut| count(&bytes[..cut]).is_err()));
    assert!(
        (0..bytes.len())
            .all(|at| count(&[&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat()).is_err())
    );
    assert_fails(count(&bytes.repeat(2)), &["damaged"]);
    assert_fails(count(b"VONKOBJ\x09"), &["version 9"]);
    assert_fails(count(b"SEQ\x06org.apache.hadoop"), &["not an object file"]);
    assert_fails(sc.object_file::<String>(sc.path("out")).count(), &["expected a string"]);
}
