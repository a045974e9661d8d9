//! The response in an AdmissionReview.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use gpugate_gate::Operation;
use serde::Serialize;
use serde_json::{Value, json};

/// By default: allowed, unchanged.
#[derive(Debug, Default)]
pub(super) struct Answer {
    pub(super) patch: Vec<Operation>,
    pub(super) warnings: Vec<String>,
    pub(super) denial: Option<String>,
}

impl Answer {
    pub(super) fn warning(text: String) -> Self {
        Self { warnings: vec![text], ..Self::default() }
    }

    pub(super) fn decision(&self) -> &'static str {
        match self {
            Self { denial: Some(_), .. } => "denied",
            _ if !self.patch.is_empty() => "patched",
            _ if !self.warnings.is_empty() => "warned",
            _ => "allowed",
        }
    }

    /// The JSON of the AdmissionReview that answers the request `uid`.
    pub(super) fn into_review(self, uid: String) -> Vec<u8> {
        let patch = (!self.patch.is_empty())
            .then(|| Patch { patch_type: "JSONPatch", patch: BASE64_STANDARD.encode(to_json(&self.patch)) });
        let status = self.denial.map(|message| json!({"code": 403, "reason": "Forbidden", "message": message}));
        let response = Response { uid, allowed: status.is_none(), status, patch, warnings: self.warnings };
        to_json(&AdmissionReview { api_version: "admission.k8s.io/v1", kind: "AdmissionReview", response })
    }
}

/// It starts with room for a usual answer, since growing a buffer can wait for another thread's lock in the allocator.
fn to_json(value: &impl Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(1024);
    // Only a map whose keys are not text could fail.
    let _ = serde_json::to_writer(&mut json, value);
    json
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionReview {
    api_version: &'static str,
    kind: &'static str,
    response: Response,
}

#[derive(Serialize)]
struct Response {
    uid: String,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(flatten)]
    patch: Option<Patch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Patch {
    patch_type: &'static str,
    patch: String,
}
