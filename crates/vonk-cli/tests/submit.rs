//! `vonk submit`, with the shell as the submitted executable.

use std::process::{Command, Output};

use serde_json::{Value, json};

fn submit(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_vonk")).arg("submit").args(arguments).output().unwrap()
}

fn settings_from(flags: &[&str]) -> Value {
    let ended = submit(&[flags, &["/bin/sh", "-c", r#"printf %s "$VONK_CONF""#]].concat());
    serde_json::from_slice(&ended.stdout).unwrap_or_else(|_| panic!("{ended:?}"))
}

#[test]
fn flags_win_over_conf_and_conf_over_the_properties_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let properties = "\u{feff}spark.master local[1]\r\n# note\r\na = 世界 \r\nb: file\r\n";
    let utf_16: Vec<_> = properties.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [properties.as_bytes(), &utf_16] {
        std::fs::write(&file, bytes).unwrap();
        let path = file.path().to_str().unwrap();
        let flags = [
            "--master=local[3]",
            "--conf",
            "spark.master=local[2]",
            "-c",
            "b=x=\"y\"",
            "--properties-file",
            path,
        ];
        let expected = json!({"spark.master": "local[3]", "spark.app.name": "sh", "a": "世界", "b": "x=\"y\""});
        assert_eq!(settings_from(&flags), expected);
    }
}

#[test]
fn flags_for_the_jvm_have_no_effect() {
    let flags = ["--driver-memory", "4g", "--driver-java-options", "-Xss4m", "-v", "--name", "job"];
    assert_eq!(settings_from(&flags), json!({"spark.app.name": "job"}));
}

#[test]
fn the_program_gets_its_own_flags_and_gives_its_exit_status() {
    let ended =
        submit(&["/bin/sh", "-c", r#"echo "$@"; exit 7"#, "sh", "--master", "--help", "$HOME"]);
    assert_eq!(
        (ended.status.code(), &ended.stdout[..]),
        (Some(7), &b"--master --help $HOME\n"[..])
    );
}

#[test]
fn mistakes_are_named() {
    let mistakes: [(&[&str], &str); 5] = [
        (&["missing.py"], "there is no program missing.py"),
        (&["Cargo.toml"], "cannot run ./Cargo.toml"),
        (&["--conf", "oops", "/bin/sh"], "it has no ="),
        (&["--mastre", "local", "/bin/sh"], "--mastre"),
        (&["--properties-file", "missing.conf", "/bin/sh"], "cannot read missing.conf"),
    ];
    for (arguments, message) in mistakes {
        let ended = submit(arguments);
        assert!(
            !ended.status.success() && String::from_utf8_lossy(&ended.stderr).contains(message),
            "{ended:?}"
        );
    }
}
