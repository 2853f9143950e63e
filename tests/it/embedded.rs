use std::{os::unix::fs::PermissionsExt, path::Path, process::Command};

use nix::sys::signal::Signal;

use crate::support::*;

fn in_folder(data_dir: &Path, arguments: &[&str]) -> Command {
    let mut command = jobdock();
    command
        .args(arguments)
        .env("JOBDOCK_DATA_DIR", data_dir)
        .env("JOBDOCK_LISTEN", "127.0.0.1:0")
        .env("JOBDOCK_LOG", "error");
    command
}

fn pid_file(data_dir: &Path) -> Option<Vec<String>> {
    Some(
        std::fs::read_to_string(data_dir.join("postgres/data/postmaster.pid"))
            .ok()?
            .lines()
            .map(str::to_owned)
            .collect(),
    )
}

#[tokio::test]
async fn the_demo_runs_with_nothing_configured_and_opens_the_same_data_after_kill_9() {
    let folder = tempfile::tempdir().unwrap();
    let data_dir = &folder
        .path()
        .join("a data directory with a name that is far too long to hold the path of a Unix socket in it");
    for (round, also_kill_postgres) in [(1, false), (2, true)] {
        let mut demo = Running::start(&mut in_folder(data_dir, &["demo"]));
        assert!(demo.read_after("6. Webhook").contains("verified"));
        let api = Api::new(&demo.read_after("JOBDOCK_URL="), &demo.read_after("JOBDOCK_TOKEN="));
        assert_eq!(list(&api.get("/v1/specs").await.ok()["items"]).len(), round);
        demo.stop(Signal::SIGKILL);
        if also_kill_postgres {
            nix::sys::signal::kill(
                nix::unistd::Pid::from_raw(pid_file(data_dir).unwrap()[0].parse().unwrap()),
                Signal::SIGKILL,
            )
            .unwrap();
        }
    }
    assert!(stdout(in_folder(data_dir, &["demo", "--exit"]).output().unwrap()).contains("7. MCP"));
    assert_eq!(pid_file(data_dir), None, "PostgreSQL has stopped");
    assert_eq!(
        stdout(
            in_folder(data_dir, &["psql", "--", "-XAtc", "select count(*) from jobdock.specs"])
                .output()
                .unwrap()
        ),
        "3\n"
    );
}

#[tokio::test]
async fn operator_commands_find_the_private_database_whether_or_not_the_server_is_up() {
    let folder = tempfile::tempdir().unwrap();
    let data_dir = &folder.path().join("data");
    let run = |arguments: &[&str]| stdout(in_folder(data_dir, arguments).output().unwrap());
    assert_has(
        &serde_json::from_str(&run(&["workspace", "create", "acme"])).unwrap(),
        json!({"name": "acme", "retentionDays": 30}),
    );
    assert_eq!(pid_file(data_dir), None);

    let mut serve = Running::start(&mut in_folder(data_dir, &["serve"]));
    let api = Api::new(
        &serve.read_after("listening on "),
        run(&["token", "create", "--subject", "a", "--scopes", "read", "--workspace", "acme"]).trim(),
    );
    api.get("/v1/jobs").await.ok();

    let running = pid_file(data_dir).unwrap();
    assert_eq!(running[5], "", "it listens on no TCP address");
    for private in [Path::new(&running[4]), &data_dir.join("secret"), &data_dir.join("postgres")] {
        assert_eq!(private.metadata().unwrap().permissions().mode() & 0o077, 0, "{private:?}");
    }
    assert!(
        serve.stop(Signal::SIGTERM).success()
            && pid_file(data_dir).is_none()
            && !Path::new(&running[4]).exists()
    );
}

#[test]
fn a_postgresql_that_lacks_a_library_is_refused_with_the_name_of_the_library() {
    let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o755)).tempdir().unwrap();
    let complaint =
        "postgres: error while loading shared libraries: libxml2.so.2: cannot open shared object file";
    for (program, script) in [
        ("pg_ctl", "echo 'pg_ctl (PostgreSQL) 18.1'".to_owned()),
        ("initdb", "echo 'initdb (PostgreSQL) 18.1'".to_owned()),
        ("postgres", format!("echo '{complaint}' >&2; exit 127")),
    ] {
        let path = folder.path().join(program);
        std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let mut migrate = in_folder(&folder.path().join("data"), &["migrate"]);
    let error =
        String::from_utf8(migrate.env("JOBDOCK_POSTGRES_BIN", folder.path()).output().unwrap().stderr)
            .unwrap();
    assert!(error.contains("its program postgres needs the library libxml2.so.2. Install"), "{error}");
}
