//! From a job's ranks to one verdict.

use gpugate_model::report::Report;
use gpugate_triage::{Case, Job, LogSource, rank_log};
use jiff::{SignedDuration, Timestamp};
use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use crate::{
    case,
    fixtures::{ago, gpu_pod, h100, now, seeded, with},
    report, settled,
};

const TIMED_OUT: &str = "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE)";
const ECC: &str = "RuntimeError: CUDA error: uncorrectable ECC error encountered";
const LAUNCH_FAILURE: &str = "RuntimeError: CUDA error: unspecified launch failure";
const ILLEGAL_ACCESS: &str = "RuntimeError: CUDA error: an illegal memory access was encountered";
const OUT_OF_MEMORY: &str = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB";
const CHILD_FAILED: &str = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:";

/// `seconds` after the trouble began, which was an hour ago.
fn at(seconds: i64) -> Timestamp {
    now() - SignedDuration::from_hours(1) + SignedDuration::from_secs(seconds)
}

/// One pod of eight ranks: what it wrote and when, and how it ended.
#[derive(Clone, Debug)]
struct Worker {
    lines: Vec<(i64, String)>,
    ending: Option<(i64, i32, &'static str)>,
}

fn dies(second: i64, line: &str) -> Worker {
    Worker {
        lines: vec![(second, line.to_owned()), (second + 2, CHILD_FAILED.to_owned())],
        ending: Some((second + 3, 1, "Error")),
    }
}

fn waits() -> Worker {
    dies(600, TIMED_OUT)
}

fn ends(second: i64, status: i32, reason: &'static str) -> Worker {
    Worker { lines: Vec::new(), ending: Some((second, status, reason)) }
}

fn retries_run_out(peer: usize) -> Worker {
    dies(
        0,
        &format!(
            "w:1:2 [5] transport/net_ib.cc:1 NCCL WARN NET/IB: Got completion from peer 10.0.0.{peer}<4711> with status=12 opcode=0"
        ),
    )
}

/// A job whose worker N is the pod `llm-N` at 10.0.0.N on the node `n-N`. Each of `others` replaces or joins those nodes.
fn job(workers: &[Worker], others: &[Value]) -> Case {
    let pod = |(index, worker): (usize, &Worker)| {
        let state = worker.ending.map_or(json!({"running": {}}), |(second, status, reason)| {
            json!({"terminated": {"exitCode": status, "reason": reason, "finishedAt": at(second)}})
        });
        let status = json!({
            "phase": if worker.ending.is_some() { "Failed" } else { "Running" }, "podIP": format!("10.0.0.{index}"),
            "startTime": ago(300), "containerStatuses": [{"name": "main", "ready": worker.ending.is_none(), "state": state}],
        });
        let metadata = json!({"namespace": "ml", "ownerReferences": [{"kind": "Job", "name": "llm"}]});
        with(
            gpu_pod(&format!("llm-{index}"), &format!("n-{index}"), 8),
            &json!({"metadata": metadata, "status": status}),
        )
    };
    let pods: Vec<Value> = workers.iter().enumerate().map(pod).collect();
    let nodes: Vec<Value> = (0..=workers.len()).map(|index| settled(h100(&format!("n-{index}")), &[])).collect();
    let mut case = case(&[&nodes[..], &pods, others].concat());
    case.focus.job = Some(Job { kind: "Job".into(), namespace: "ml".into(), name: "llm".into() });
    case.focus.pods = pods.into_iter().map(|pod| serde_json::from_value(pod).unwrap()).collect();
    for (index, worker) in workers.iter().enumerate() {
        let line = |(second, text): &(i64, String)| format!("{} [rank{}]: {text}\n", at(*second), index * 8 + 3);
        let source = LogSource {
            namespace: "ml".into(),
            pod: format!("llm-{index}"),
            container: "main".into(),
            previous: false,
        };
        let log = rank_log(&source, &worker.lines.iter().map(line).collect::<String>(), &[]);
        case.logs.insert(format!("ml/llm-{index}"), vec![log]);
    }
    case
}

fn event(node: &str, second: i64, message: &str) -> Value {
    json!({
        "kind": "Event", "metadata": {"name": format!("{node}.1"), "namespace": "default"}, "type": "Warning", "reason": "Xid",
        "involvedObject": {"kind": "Node", "name": node}, "lastTimestamp": at(second), "message": message,
    })
}

fn with_condition(node: &str, kind: &str, status: &str, second: i64) -> Value {
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": ago(1440)});
    let changed = json!({"type": kind, "status": status, "lastTransitionTime": at(second)});
    let conditions = if kind == "Ready" { json!([changed]) } else { json!([ready, changed]) };
    with(settled(h100(node), &[]), &json!({"status": {"conditions": conditions}}))
}

fn outcome(report: &Report) -> String {
    let job = report.job.as_ref().unwrap();
    let cause = report.findings.first().map_or("", |finding| finding.cause.as_str());
    format!("{} [{}] {cause}", job.verdict, job.nodes.join(","))
}

#[test]
fn a_fault_of_its_node_does_not_affect_a_job_that_has_succeeded() {
    let affected = |phase: &str| {
        let mut case = job(&[ends(0, 0, "Completed")], &[with_condition("n-0", "Ready", "False", 1800)]);
        case.focus.pods[0].status.phase = phase.into();
        let finding = report(&case).findings.into_iter().find(|finding| finding.cause.as_str() == "node-not-ready");
        serde_json::to_string(&finding.unwrap()).unwrap().contains("ml/llm-0")
    };
    assert_eq!((affected("Succeeded"), affected("Failed")), (false, true));
}

#[test]
fn each_way_of_failing_has_its_verdict() {
    let xid = |code: u32| format!("NVRM: Xid (PCI:0000:28:00): {code}, pid=1");
    let barrier = "RuntimeError: [Rank 0]: Ranks 8, 9 failed to pass monitoredBarrier in 600000 ms";
    let lost = |peer| {
        dies(1, &format!("NCCL WARN socketProgress: Connection closed by remote peer llm-{peer}.llm.ml.svc<4711>"))
    };
    let running = || Worker { lines: Vec::new(), ending: None };
    let cases = [
        (vec![waits(), dies(0, ECC), waits()], vec![], "node [n-1] ecc-uncorrectable"),
        (vec![waits(), dies(0, OUT_OF_MEMORY), waits()], vec![], "job [] pod-crashed"),
        (vec![waits(), dies(0, "KeyError: 'labels'"), waits()], vec![], "job [] program-error"),
        (
            vec![waits(), dies(0, "OSError: [Errno 5] Input/output error"), waits()],
            vec![],
            "unknown [n-1] error-unknown",
        ),
        (vec![waits(), ends(0, 137, "OOMKilled"), waits()], vec![], "job [] pod-crashed"),
        (vec![waits(), ends(0, 137, "Error"), waits()], vec![], "unknown [n-1] job-interrupted"),
        (vec![waits(), ends(0, 139, "Error"), waits()], vec![], "unknown [n-1] pod-crashed"),
        // What a rank raises after it has timed out is no cause.
        (vec![waits(), dies(700, "ValueError: closed file"), waits()], vec![], "unknown [n-1] nccl-failed"),
        // The same error is the program's or the GPU's, by what the node saw.
        (vec![waits(), dies(0, ILLEGAL_ACCESS), waits()], vec![], "job [] xid-application"),
        (vec![waits(), dies(0, ILLEGAL_ACCESS), waits()], vec![event("n-1", 5, &xid(48))], "node [n-1] xid-hardware"),
        (vec![waits(), dies(0, LAUNCH_FAILURE), waits()], vec![], "unknown [n-1] cuda-failed"),
        (vec![waits(), dies(0, LAUNCH_FAILURE), waits()], vec![event("n-1", 5, &xid(13))], "job [] cuda-failed"),
        (vec![waits(), dies(0, LAUNCH_FAILURE), waits()], vec![event("n-2", 5, &xid(79))], "node [n-2] gpu-lost"),
        (vec![waits(), dies(0, OUT_OF_MEMORY), waits()], vec![event("n-1", 5, &xid(79))], "job [] pod-crashed"),
        (vec![dies(0, LAUNCH_FAILURE); 3], vec![], "unknown [] cuda-failed"),
        // Nobody fails by itself.
        (vec![waits(), ends(640, 137, "Error"), waits()], vec![], "unknown [n-1] nccl-failed"),
        (vec![waits(), running(), waits()], vec![], "unknown [n-1] nccl-failed"),
        (vec![waits(); 3], vec![], "unknown [] nccl-failed"),
        (vec![lost(2), running(), running(), lost(2)], vec![], "unknown [n-2] nccl-failed"),
        (vec![dies(0, barrier), waits(), waits()], vec![], "unknown [n-1] nccl-failed"),
        (vec![retries_run_out(1), waits(), retries_run_out(1)], vec![], "node [n-1] nccl-failed"),
        (vec![retries_run_out(1), waits(), waits()], vec![], "unknown [n-0,n-1] nccl-failed"),
        // Only what a node had at the time counts, and only the job's nodes do.
        (vec![waits(); 3], vec![with_condition("n-2", "NebiusGPUError", "True", 60)], "node [n-2] provider-gpu-error"),
        (vec![waits(); 3], vec![with_condition("n-2", "NebiusGPUError", "True", 3000)], "unknown [] nccl-failed"),
        (vec![waits(); 3], vec![with_condition("n-3", "NebiusGPUError", "True", 60)], "unknown [] nccl-failed"),
        (vec![waits(); 3], vec![with_condition("n-2", "Ready", "True", 400)], "node [n-2] node-unstable"),
        (vec![waits(); 3], vec![with_condition("n-2", "Ready", "Unknown", 40)], "node [n-2] node-not-ready"),
        (vec![running(); 3], vec![], "none [] "),
    ];
    for (workers, others, expected) in cases {
        let report = report(&job(&workers, &others));
        assert_eq!(outcome(&report), expected, "{workers:?} {others:?}\n{:#?}", report.findings);
    }
}

#[test]
fn the_next_command_stays_on_the_jobs_nodes_and_grows_only_when_the_cheaper_one_has_run() {
    let mut case = job(&vec![waits(); 3], &[]);
    assert_eq!(report(&case).findings[0].command, "kubectl gpu triage 'n-[0-2]' --probe");
    case.probes =
        (0..3).map(|index| (format!("n-{index}"), gpugate_checks::probe::Outcome::Finished(String::new()))).collect();
    assert_eq!(report(&case).findings[0].command, "kubectl gpu verify 'n-[0-2]' --suite acceptance --scale diagnose");
}

fn machine_that_failed(node: &str, second: i64, detail: &str) -> Value {
    let failure = json!({"blame": "hardware", "gates": ["cuda"], "gpus": [{"uuid": "GPU-1", "serial": "1001"}]});
    let event = json!({"at": at(second), "node": node, "type": "failed", "cause": "gpu-lost", "detail": detail, "failure": failure});
    let name = gpugate_model::history::MachineId(format!("node:{node}")).object_name();
    json!({"kind": "GpuMachine", "metadata": {"name": name}, "spec": {"version": 1, "node": node, "events": [event]}})
}

#[test]
fn a_failure_that_has_since_been_mended_is_known_from_the_history() {
    let verdict = |second| outcome(&report(&job(&vec![waits(); 3], &[machine_that_failed("n-2", second, "Xid 79")])));
    assert_eq!(verdict(5), "node [n-2] gpu-lost");
    assert!(verdict(-100_000).starts_with("unknown []"));
}

#[test]
fn a_ticket_keeps_a_nodes_text_as_text_and_names_no_other_node() {
    let mut case = job(&vec![waits(); 3], &[machine_that_failed("n-2", 5, "a|b` <img src=x> TOKEN=hunter2hunter2")]);
    case.focus = gpugate_triage::Focus { nodes: Some(["n-2".to_owned()].into()), ..Default::default() };
    let ticket = case.ticket(&case.report()).unwrap();
    assert!(ticket.contains(r"| `a\|b' <img src=x> TOKEN="), "{ticket}");
    assert!(!ticket.contains("hunter2") && !ticket.contains("n-1") && !ticket.contains("llm"), "{ticket}");
}

#[test]
fn an_error_that_a_rank_got_over_is_not_why_it_failed() {
    let mut lines = vec![(-900, OUT_OF_MEMORY.to_owned())];
    lines.extend((-800..0).step_by(10).map(|second| (second, format!("step {second}"))));
    lines.push((600, TIMED_OUT.to_owned()));
    let case = job(&[Worker { lines, ..waits() }, dies(0, ECC)], &[]);
    assert_eq!(outcome(&report(&case)), "node [n-1] ecc-uncorrectable");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    #[test]
    fn the_rank_that_fails_first_is_found_wherever_it_is_and_however_the_others_go(
        others in prop::collection::vec((10..900_i64, 0..3_u8), 1..8),
        place in any::<prop::sample::Index>(),
        (line, expected) in select(&[(ECC, "node"), (OUT_OF_MEMORY, "job"), (LAUNCH_FAILURE, "unknown")][..]),
    ) {
        let other = |(second, how): (i64, u8)| match how {
            0 => dies(second, TIMED_OUT),
            1 => dies(second, "ncclRemoteError: A call failed possibly due to a network error or a remote process exiting prematurely."),
            _ => ends(second, 143, "Error"),
        };
        let mut workers: Vec<Worker> = others.into_iter().map(other).collect();
        let place = place.index(workers.len() + 1);
        workers.insert(place, dies(0, line));
        let verdict = job(&workers, &[]).report().job.unwrap();
        prop_assert_eq!((verdict.verdict.as_str(), verdict.pod), (expected, Some(format!("llm-{place}"))));
        prop_assert_eq!(verdict.nodes, if expected == "job" { vec![] } else { vec![format!("n-{place}")] });
    }
}
