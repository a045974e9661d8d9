//! The difference between a node and its wanted form, as a patch.

use gpugate_model::object::{Labels, Node};
use json_patch::{AddOperation, RemoveOperation, jsonptr::PointerBuf};
use serde_json::{Map, Value, json};

pub use json_patch::PatchOperation as Operation;

fn maps<'a>(from: &'a Node, to: &'a Node) -> [(&'static str, &'a Labels, &'a Labels); 2] {
    [("labels", from.labels(), to.labels()), ("annotations", &from.metadata.annotations, &to.metadata.annotations)]
}

/// Each field of the spec that differs, with its wanted value. Taints are one atomic list.
fn spec_changes(from: &Node, to: &Node) -> Map<String, Value> {
    let taints = (from.spec.taints != to.spec.taints).then(|| ("taints".to_owned(), json!(to.spec.taints)));
    let cordon = (from.spec.unschedulable != to.spec.unschedulable)
        .then(|| ("unschedulable".to_owned(), json!(to.spec.unschedulable)));
    taints.into_iter().chain(cordon).collect()
}

/// Whether it takes a write to make `to` of `from`.
pub fn differs(from: &Node, to: &Node) -> bool {
    maps(from, to).iter().any(|(_, from, to)| from != to)
        || from.spec.taints != to.spec.taints
        || from.spec.unschedulable != to.spec.unschedulable
}

/// The operations of a JSON patch, for an admission response. They never reach into something that is absent:
/// a patch that does not apply fails the request even under `failurePolicy: Ignore`.
pub fn json_patch(from: &Node, to: &Node) -> Vec<Operation> {
    let add = |path, value| Operation::Add(AddOperation { path, value });
    let mut operations = Vec::with_capacity(8);
    for (field, from, to) in maps(from, to) {
        if from.is_empty() && !to.is_empty() {
            operations.push(add(PointerBuf::from_tokens(["metadata", field]), json!(to)));
            continue;
        }
        operations.extend(from.changes_to(to).into_iter().map(|(key, value)| {
            let path = PointerBuf::from_tokens(["metadata", field, key]);
            match value {
                Some(value) => add(path, value.into()),
                None => Operation::Remove(RemoveOperation { path }),
            }
        }));
    }
    let spec = spec_changes(from, to);
    if from.spec.omitted && !spec.is_empty() {
        operations.push(add(PointerBuf::from_tokens(["spec"]), spec.into()));
    } else {
        for (field, value) in spec {
            operations.push(add(PointerBuf::from_tokens(["spec", field.as_str()]), value));
        }
    }
    operations
}

/// A merge patch that the API server refuses unless the node is still as `from` was read; `None` if nothing differs.
pub fn merge_patch(from: &Node, to: &Node) -> Option<Value> {
    let mut metadata = Map::new();
    for (field, from, to) in maps(from, to) {
        let changed: Map<String, Value> =
            from.changes_to(to).into_iter().map(|(key, value)| (key.to_owned(), value.into())).collect();
        if !changed.is_empty() {
            metadata.insert(field.to_owned(), changed.into());
        }
    }
    let spec = spec_changes(from, to);
    (!metadata.is_empty() || !spec.is_empty()).then(|| {
        metadata.insert("resourceVersion".to_owned(), from.metadata.resource_version.clone().into());
        json!({"metadata": metadata, "spec": spec})
    })
}
