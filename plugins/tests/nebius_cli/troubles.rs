//! A CLI that does not work, bad flags, and what the evidence keeps.

use std::fs::File;

use gpugate_commands::Ran;
use serde_json::{Value, json};

use crate::cloud::*;

#[test]
fn a_missing_cli_an_expired_login_and_a_stale_token_each_get_their_own_line() {
    for args in
        [format!("capacity plan {H200}"), format!("capacity launch {H200} --yes"), "lint --cluster-id a".to_owned()]
    {
        let cloud = Cloud::new(&json!({}));
        Ran::of(cloud.command(&args).env("PATH", cloud.path("empty"))).stops(3, "the nebius CLI is not on PATH");
        Ran::of(cloud.command(&args).env("NEBIUS_IAM_TOKEN", "old")).stops(3, "unset NEBIUS_IAM_TOKEN");
        cloud.change(&json!({"faults": {"": "expired"}}));
        cloud.run(&args).stops(3, "the nebius login has expired");
    }
}

#[test]
fn a_cli_that_hangs_is_ended_at_the_deadline() {
    let cloud = Cloud::new(&json!({"faults": {"": "hang"}}));
    let ran = cloud.run("lint --cluster-id a --request-timeout 300ms");
    ran.stops(3, "`nebius mk8s node-group list` gave no answer within 300ms");
    // The stand-in holds this lock for as long as it lives, and records its call only if it lives to answer.
    File::open(cloud.path("account.json")).unwrap().lock().unwrap();
    assert_eq!(cloud.calls(), [""; 0]);
}

#[test]
fn bad_usage_is_named_and_changes_nothing() {
    let cloud = Cloud::new(&json!({}));
    cloud.write("notes.json", "{\"a\": 1}");
    cloud.write("future.json", r#"{"kind": "CapacityRun", "version": 2}"#);
    let cases = [
        ("lint".to_owned(), "name the files"),
        ("lint notes.json".to_owned(), "notes.json: it holds none of these"),
        ("capacity plan".to_owned(), "say what to plan for"),
        (
            "capacity plan --platform gpu-h200-sxm --preset 8gpu-128vcpu-160gb".to_owned(),
            "did you mean 8gpu-128vcpu-1600gb?",
        ),
        (format!("capacity plan {H200} --project project-none"), "there is no project project-none"),
        (format!("capacity plan {H200} -f notes.json"), "it holds no quota"),
        (format!("capacity plan {H200} --evidence notes.json"), "not an evidence file"),
        (format!("capacity launch {H200} --yes --project {NORTH} --region eu-west1"), "which --region does not name"),
        (format!("capacity launch {H200} --yes --count 2"), "a run launches one VM"),
        ("capacity launch --run a".to_owned(), "there is no run a"),
        ("capacity cleanup future.json".to_owned(), "has version 2"),
    ];
    for (args, cause) in cases {
        cloud.run(&args).stops(2, cause);
    }
    cloud.run(&format!("capacity plan {H200} --project=--all")).exits(2).says("letters, digits");
    cloud.run(&format!("capacity launch {H200} --run ../a")).exits(2).says("a run's name");
    assert_eq!((cloud.changes().len(), cloud.read("notes.json")), (0, "{\"a\": 1}".to_owned()));
}

#[test]
fn two_commands_cannot_work_on_one_run() {
    let cloud = Cloud::new(&json!({}));
    let lock = File::create(cloud.path("a.lock")).unwrap();
    lock.lock().unwrap();
    cloud.launch("--run a --run-dir . --request-timeout 100ms").exits(3).says("another command is working on");
    assert!(cloud.calls().is_empty());
}

#[test]
fn evidence_keeps_the_whole_story_and_no_id_address_or_secret() {
    let cloud = Cloud::with_empty_north();
    let cloud_init = "---\n$ password: hunter2\n";
    cloud.write("user-data", format!("\u{feff}{}", cloud_init.replace('\n', "\r\n")));
    let launch = format!(
        "capacity launch {H200} --run a --region eu-north1,eu-west1 --public-ip --cloud-init user-data --yes --poll 1ms --evidence e.json"
    );
    let ran = Ran::of(cloud.command(&launch).env("NEBIUS_IAM_TOKEN", "fresh-hunter2")).exits(0);
    cloud.run("capacity cleanup a --poll 1ms --evidence e.json").exits(0);
    assert_eq!(cloud.account()["vms"].as_object().unwrap().values().next().unwrap()["cloud_init"], cloud_init);
    assert!(!format!("{}{}{}", ran.out, ran.err, cloud.read(".local/state/gpugate/runs/a.json")).contains("hunter2"));

    // The run's key is random digits, among which an ID's `e00` can turn up by chance.
    let run: Value = serde_json::from_str(&cloud.read(".local/state/gpugate/runs/a.json")).unwrap();
    let text = cloud.read("e.json").replace(run["key"].as_str().unwrap(), "KEY");
    for private in ["hunter2", "e00", "e01", "203.0.113", "10.0.0"] {
        assert!(!text.contains(private), "{private}");
    }
    for kept in [
        "compute.instance.gpu.h200",
        "NotEnoughResources",
        "eu-west1",
        "8gpu-128vcpu-1600gb",
        "[computeinstance#",
        "--format",
        "2026-10-01T12:00:00Z",
    ] {
        assert!(text.contains(kept), "{kept}");
    }
    let evidence: Value = serde_json::from_str(&text).unwrap();
    let invocations = evidence["invocations"].as_array().unwrap();
    assert_eq!(
        [&evidence["version"], &invocations[0]["result"]["ending"], &invocations[1]["result"]["verdict"]],
        [&json!(1), &json!("launched"), &json!("pass")]
    );
    let calls = invocations.iter().flat_map(|one| one["calls"].as_array().unwrap());
    assert_eq!(calls.map(|call| call["times"].as_u64().unwrap()).sum::<u64>(), cloud.calls().len() as u64);
}

#[test]
fn evidence_redacts_what_an_error_quotes() {
    let cloud = Cloud::new(&json!({}));
    let private = [
        "project-u00rpx09pr003ap0",
        "ann@example.com",
        "2001:db8::1",
        "192.0.2.4:443",
        "abc.def",
        "eyJhbGciOiJSUzI1NiIsImtpZCI6IjEyMzQ1Njc4OTAifQ",
    ];
    let [project, email, v6, v4, bearer, token] = private;
    cloud.write("error.txt", format!("Error: rpc error: code = PermissionDenied desc = {email} in {project}. via [{v6}] and {v4}: Bearer {bearer} t={token}"));
    cloud.run("capacity explain error.txt --evidence e.json").exits(1);
    let text = cloud.read("e.json");
    assert!(text.contains("PermissionDenied") && private.iter().all(|word| !text.contains(word)), "{text}");
}
